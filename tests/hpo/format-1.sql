-- A study as format 1 stores it. Every later release must open it: never edit this file.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE runs (
    objective TEXT, strategy TEXT, seed INTEGER, body TEXT NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (objective, strategy, seed));
INSERT INTO "runs" VALUES('Model','Fixed',0,'{"reason":"the strategy is done","repeats":1,"seconds":0.009199050000461284,"optimizer_seconds":4.8101999709615484e-05,"tested":[0,2],"test":{"value":0.5},"test_error":"","baselines":{}}',1393268595);
CREATE TABLE segments (
    objective TEXT, strategy TEXT, seed INTEGER, number INTEGER, body TEXT NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (objective, strategy, seed, number));
INSERT INTO "segments" VALUES('Model','Fixed',0,0,'[0,0,[[0.25,0.75],0,null],0,1,1.0,1.0,[3.0],[{"size":7.0}],null,0.0005810189995827386,0.0008686990004207473,"reached",""]',1663575484);
INSERT INTO "segments" VALUES('Model','Fixed',0,1,'[1,1,[[0.5,0.5],1,2],0,3,1.0,4.0,[],[],null,8.77839993336238e-05,0.007732269999905839,"diverged","The score was nan at step 1."]',3617371567);
INSERT INTO "segments" VALUES('Model','Fixed',0,2,'[2,0,[[0.25,0.75],0,null],1,3,1.0,6.0,[1.0,2.0],[{"size":7.0},{"size":7.0}],null,0.00035253100031695794,0.00891718100047001,"reached",""]',4204465631);
CREATE TABLE settings (body TEXT NOT NULL, checksum INTEGER NOT NULL);
INSERT INTO "settings" VALUES('{"objectives":[{"name":"Model","spec":null,"options":{},"space":{"mix":{"kind":"Simplex","weights":2},"act":{"kind":"Categorical","choices":["relu","tanh"]},"gain":{"kind":"Int","low":1,"high":3,"log":false,"when":{"act":[1]}}},"direction":"minimize","max_steps":3,"metric":null,"other_goals":{},"limits":["size < 8"],"code":"","fingerprint":"","notes":[],"test_note":"","budgets":[{"trials":null,"steps":9,"cost":null}],"starts":[]}],"strategies":[{"name":"Fixed","spec":null,"code":""}],"seeds":[0],"time":null,"parallel":1,"threads":1,"trial_timeout":null,"target":null,"plateau":null,"manual":false,"directory":".","versions":[{"python":"3.11.7","platform":"Linux x86_64","hpo-arena":"0.1.0","numpy":"2.4.6","scipy":"1.17.1","numba":"0.68.1","scikit-learn":"1.9.1","torch":"2.13.0+cpu","optuna":"5.1.0","deap":"1.4.4","pyswarms":"1.3.0","stable-baselines3":"2.9.2"}]}',1296331025);
COMMIT;
