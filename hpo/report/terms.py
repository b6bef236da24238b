"""What the page's words mean. A page lists the terms that it uses."""

import re

TERMS = {
    "objective": "What is tuned: a model or a function that gives each configuration a score.",
    "strategy": "A method that chooses which configurations to try.",
    "configuration": "One value for each parameter.",
    "trial": "One configuration, trained and scored. Its score is that of its best step.",
    "estimate": "In a noisy study, the mean score of repeats that were run after their configuration was chosen.",
    "step": "One unit of training, usually an epoch.",
    "run": "One search: one strategy on one objective with one seed.",
    "seed": "The number that fixes a run's random draws. Several seeds show how much of a result is luck.",
    "budget": "What each run may spend, in trials, steps, cost or seconds.",
    "cost": "The objective's own estimate of its seconds of training, which does not depend on the machine.",
    "validation": "The rows on which trials are scored and the best one is chosen.",
    "test": "Rows that never steer the search. Only each run's best trial is scored on them.",
    "mean": "In a leaderboard, the mean over seeds of each run's best score.",
    "95% interval": "The range that probably holds the true mean, given how much the seeds differ.",
    "leader": "The strategy in first place. Its lead is proven if a paired test finds it better than every rival.",
    "vs random": "How a strategy compares with random search, which draws configurations blindly.",
    "tie": "A difference that the test cannot tell from luck. It does not show that the two are equal.",
    "no result": "How many runs had no trial that could be the best.",
    "p": "The chance of so large a difference between equally good strategies. Below 0.05 counts as proven.",
    "Wilcoxon": "A test that compares two strategies seed by seed, or objective by objective.",
    "Holm": "A correction that keeps the chance of any false finding at 5% when many pairs are tested.",
    "Friedman": "A test of whether any of the strategies differ in rank across the objectives.",
    "mean rank": "A strategy's place (1 is best), averaged over the objectives.",
    "regret": "The distance from the best result of any run: 0 is that result, and 1 is a typical first trial.",
    "regret area": "A run's mean regret over the whole budget. It is low if good results came early.",
    "IQM": "The interquartile mean: the mean of the middle half of the values.",
    "probability of improvement": "The chance that a run of one strategy beats a run of the other.",
    "to match random": "What the median run had spent when it first reached random search's final median.",
    "test gap": "How much worse the runs' best trials scored on test than on validation.",
    "optimizer seconds": "The time that a strategy took to choose its trials, in one run.",
    "centre": "The configuration in the middle of every range. Some strategies try it first.",
    "Pareto front": "The trials that no other trial beats on every goal.",
    "hypervolume": "How much of the space of the goals a run's Pareto front beats, from 0 to 1. Higher is better.",
    "most balanced": "The trial of the front that is nearest to the best of every goal, with each scaled from 0 to 1.",
    "random forest": "A model of many decision trees, fitted here to predict a trial's score from its parameters.",
    "majority class": "A baseline that always predicts the commonest class.",
    "plain tree": "A baseline: a decision tree with its default settings.",
    "accuracy": "The share of rows that are given their true class.",
    "balanced_accuracy": "The mean over the classes of recall.",
    "precision": "Of the rows predicted as a class, the share that are of it. Overall, classes weigh by their rows.",
    "recall": "Of the rows of a class, the share that are found. Overall, classes weigh by their rows.",
    "f1": "The harmonic mean of precision and recall.",
    "f1_macro": "A name that ends in _macro is a mean in which every class weighs the same.",
    "accuracy_f1": "The mean of accuracy and f1.",
    "support": "The number of test rows of a class.",
    "detection_rate": "The share of attack (positive) rows that raise any alarm.",
    "false_positive_rate": "The share of normal (negative) rows that raise an alarm.",
    "kappa": "Accuracy beyond chance (Cohen's kappa): 0 is guessing, and 1 is perfect.",
    "roc_auc": "The area under the ROC curve: 0.5 is guessing, and 1 is perfect. With three or more classes, it is "
    "the mean area of one curve per class.",
    "pr_auc": "The area under the curve of precision against recall. Classes are averaged as in roc_auc.",
    "mcc": "Matthews correlation of true and predicted classes: 0 is guessing, and 1 is perfect.",
    "threshold": "A row is called an attack when its probability of not being normal is above this value.",
    "default boosting": "A baseline: gradient-boosted trees with their default settings.",
    "fingerprint": "A hash of the data. If it is equal, the same rows were used.",
}


def terms_in(html: str) -> dict[str, str]:
    text = re.sub(r"<[^>]*>", " ", html).lower()
    words = " ".join(re.findall(r"[\w%]+", text)).replace("strategies", "strategy")
    padded = f" {words} "
    return {
        term: meaning for term, meaning in TERMS.items() if any(f" {term.lower()}{s} " in padded for s in ("", "s"))
    }
