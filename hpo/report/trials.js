// One objective's trials, as TrialTable.for_page wrote them: a typed array for each column, best trial first.

const ARRAYS = {uint8: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array};

function unpack({dtype, base64}) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new ARRAYS[dtype](bytes.buffer);
}

function unpackAll(arrays) {
  return Object.fromEntries(Object.entries(arrays).map(([key, array]) => [key, unpack(array)]));
}

function formatNumber(value, digits = 5) {
  if (Number.isNaN(value)) return "";
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return String(value);
  const rounded = Number(value.toPrecision(digits));
  return Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e9 ? rounded.toExponential() : String(rounded);
}

function evenly(rows, most) {
  if (rows.length <= most) return rows;
  return Array.from({length: most}, (_, index) => rows[Math.round(index * (rows.length - 1) / (most - 1))]);
}

class Trials {
  constructor(data) {
    Object.assign(this, data);
    this.values = unpackAll(data.values);
    this.curves = data.curves.starts ? unpackAll(data.curves) : null;
    this.count = this.values.run.length;
    const strategies = [...new Set(this.runs.map(run => run.strategy))].sort();
    const seeds = [...new Set(this.runs.map(run => run.seed))].sort((a, b) => a - b);
    const perRun = indices => this.values.run.map(run => indices[run]);
    this.values.strategy = perRun(this.runs.map(run => strategies.indexOf(run.strategy)));
    this.values.seed = perRun(this.runs.map(run => seeds.indexOf(run.seed)));
    // A column with labels holds their indices.
    const columns = [
      {key: "number", name: "trial"},
      {key: "strategy", name: "strategy", labels: strategies},
      {key: "seed", name: "seed", labels: seeds},
      {key: "state", name: "state", labels: this.states},
      {key: "value", name: this.score},
      {key: "front", name: "front", labels: ["", "front"]},
      {key: "best_step", name: "best step"},
      {key: "steps", name: "steps"},
      {key: "seconds", name: "seconds", digits: 3},
      ...this.parameters.flatMap(parameter => parameter.columns),
      ...this.metrics,
      {key: "text", name: "note", labels: this.texts.map(text => text.slice(text.lastIndexOf("\n") + 1))},
    ];
    this.columns = new Map(columns.map(column => [column.key, column]));
  }

  text(key, row) {
    const column = this.columns.get(key);
    const value = this.values[key][row];
    return column.labels ? column.labels[value] ?? "" : formatNumber(value, column.digits);
  }

  /** What stays the same when a live update moves the trial to another row. */
  identity(row) {
    return {...this.runs[this.values.run[row]], number: this.values.number[row]};
  }

  find({strategy, seed, number}) {
    const run = this.runs.findIndex(other => other.strategy === strategy && other.seed === seed);
    return this.values.number.findIndex((other, row) => other === number && this.values.run[row] === run);
  }

  title(row) {
    const {strategy, seed, number} = this.identity(row);
    return `Trial ${number} of ${strategy}, seed ${seed}`;
  }

  /** "name = value" for each of these columns that the trial has. */
  facts(keys, row) {
    const known = keys.filter(key => !Number.isNaN(this.values[key][row]));
    return known.map(key => `${this.columns.get(key).name} = ${this.text(key, row)}`);
  }

  /** The trial's exact configuration as "python" or "json" source. */
  source(row, language) {
    const lines = [];
    for (const parameter of this.parameters) {
      const values = parameter.columns.map(column => this.values[column.key][row]);
      if (Number.isNaN(values[0])) continue;
      const numbers = values.map(value => /[.e]/.test(value) || parameter.columns[0].whole ? `${value}` : `${value}.0`);
      let literal = parameter[language]?.[values[0]] ?? numbers[0];
      if (parameter.tuple && language === "json") literal = `[${numbers.join(", ")}]`;
      if (parameter.tuple && language === "python") literal = `(${numbers.join(", ")}${numbers.length > 1 ? "" : ","})`;
      lines.push(`    ${JSON.stringify(parameter.name)}: ${literal}`);
    }
    return `{\n${lines.join(",\n")}\n}`;
  }

  curve(row) {
    const part = array => Array.from(array.subarray(this.curves.starts[row], this.curves.starts[row + 1]));
    return {step: part(this.curves.steps), score: part(this.curves.scores)};
  }

  /** A figure's datum, as TrialTable.records builds it for a saved figure. */
  record(row, keys) {
    const record = {row, strategy: this.text("strategy", row)};
    for (const key of keys) {
      if (key === "curve") Object.assign(record, this.curve(row));
      else record[key] = Number.isFinite(this.values[key][row]) ? this.values[key][row] : null;
    }
    return record;
  }

  /** A test of a row for each part of a search: a comparison such as `lr<0.01`, a word, or a number. */
  tests(search) {
    const parts = search.toLowerCase().replace(/\s*([<>]=?|=)\s*/g, "$1").split(/\s+/).filter(Boolean);
    const columns = [...this.columns.values()];
    return parts.map(part => {
      const [, name, sign, wanted] = part.match(/^(.+?)([<>]=?|=)(.+)$/) ?? [];
      const named = columns.filter(column => column.name.toLowerCase().replace(/\s/g, "_") === name);
      const tests = named.length
        ? named.map(column => this.comparison(column, sign, wanted))
        : columns.map(column => this.mention(column, part));
      const possible = tests.filter(Boolean);
      return row => possible.some(test => test(row));
    });
  }

  comparison(column, sign, wanted) {
    const holds = {
      "<": value => value < Number(wanted),
      "<=": value => value <= Number(wanted),
      ">": value => value > Number(wanted),
      ">=": value => value >= Number(wanted),
      "=": value => column.labels ? value.toLowerCase() === wanted : roundsTo(value, wanted),
    }[sign];
    const values = this.values[column.key];
    const allowed = column.labels?.map(holds);
    return allowed ? row => allowed[values[row]] : row => holds(values[row]);
  }

  mention(column, word) {
    const values = this.values[column.key];
    if (!column.labels) return Number.isNaN(Number(word)) ? null : row => roundsTo(values[row], word);
    const allowed = (column.key === "text" ? this.texts : column.labels).map(text => text.toLowerCase().includes(word));
    return allowed.includes(true) ? row => allowed[values[row]] : null;
  }
}

/** Whether `value` is the number `written`, to as many decimals as were written. */
function roundsTo(value, written) {
  const [, decimals, exponent = 0] = written.match(/\.(\d*)(?:e(.*))?$/) ?? [];
  return Math.abs(value - written) <= (decimals === undefined ? 0 : 10 ** (exponent - decimals.length) / 2);
}
