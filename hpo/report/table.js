// The table of trials, with its search box and chosen ranges, and the card of the chosen trial.

const PAGE_ROWS = 12;

class TrialsTable {
  first = 0;
  order = null; // {key, sign}, or best first

  constructor(element, section) {
    this.section = section;
    this.search = make("input", {
      type: "search",
      placeholder: "Search: a word, a number, or a comparison such as trial<20",
      ariaLabel: "Search the trials",
      oninput: () => section.filter(),
    });
    this.ranges = make("span", {className: "buttons"});
    this.table = make("table");
    this.pager = make("div", {className: "pager"});
    const filters = make("div", {className: "filters"}, this.search, this.ranges);
    element.replaceChildren(filters, make("div", {className: "table"}, this.table), this.pager);
  }

  /** The columns that say something in this study. */
  keys() {
    const {trials, data} = this.section;
    const several = key => trials.columns.get(key).labels.length > 1;
    return [
      "number",
      ...["strategy", "seed"].filter(several),
      "state",
      "value",
      ...data.goals,
      ...data.goals.length ? ["front"] : [],
      ...trials.curves ? ["best_step", "steps"] : [],
      ...data.shown,
      ...trials.metrics.map(column => column.key).filter(key => !data.goals.includes(key)).slice(0, 20),
      "seconds",
      ...["text"].filter(several),
    ];
  }

  sort() {
    const {trials, matching} = this.section;
    this.rows = [...matching];
    if (this.order) {
      const {key, sign} = this.order;
      const values = trials.values[key];
      const missing = row => Number.isNaN(values[row]);
      this.rows.sort((a, b) => missing(a) - missing(b) || sign * (values[a] - values[b]) || a - b);
    } else {
      const running = row => trials.states[trials.values.state[row]] === "running";
      this.rows = [...this.rows.filter(running), ...this.rows.filter(row => !running(row))];
    }
  }

  sortBy(key) {
    this.order = {key, sign: this.order?.key === key ? -this.order.sign : 1};
    this.sort();
    this.turnTo(0);
    this.table.querySelector("[aria-sort] button").focus({preventScroll: true});
  }

  turnTo(position) {
    const last = Math.max(this.rows.length - 1, 0);
    this.first = Math.floor(Math.min(position, last) / PAGE_ROWS) * PAGE_ROWS;
    this.draw();
  }

  reveal(row) {
    const position = this.rows.indexOf(row);
    this.turnTo(position < 0 ? this.first : position);
  }

  draw() {
    const {trials, chosen} = this.section;
    const keys = this.keys();
    const hadFocus = this.table.contains(document.activeElement);
    const className = key => trials.columns.get(key).labels ? "" : "number";
    const heads = keys.map(key => {
      const ariaSort = this.order?.key === key ? (this.order.sign > 0 ? "ascending" : "descending") : null;
      return make("th", {className: className(key), ariaSort}, button(trials.columns.get(key).name, () => this.sortBy(key)));
    });
    const lines = this.rows.slice(this.first, this.first + PAGE_ROWS).map(row => {
      const cells = keys.map(key => make("td", {className: className(key)}, trials.text(key, row)));
      const onclick = () => this.section.choose(row === chosen ? -1 : row);
      const onkeydown = event => event.key === "Enter" && onclick();
      return make("tr", {tabIndex: 0, ariaSelected: row === chosen, onclick, onkeydown}, ...cells);
    });
    this.table.replaceChildren(make("thead", {}, make("tr", {}, ...heads)), make("tbody", {}, ...lines));
    if (hadFocus) this.table.querySelector("[aria-selected=true]")?.focus({preventScroll: true});

    const [shown, count] = [this.first + lines.length, this.rows.length];
    const [to, of, total] = [shown, count, trials.count].map(number => number.toLocaleString("en"));
    const range = `${(this.first + 1).toLocaleString("en")} to ${to} of ${of}`;
    const status = count < trials.count ? `${range} that match, among ${total} trials` : `${range} trials`;
    this.pager.replaceChildren(
      button("Previous", () => this.turnTo(this.first - PAGE_ROWS), {disabled: !this.first}),
      button("Next", () => this.turnTo(shown), {disabled: shown >= count}),
      make("span", {className: "quiet", role: "status"}, count ? status : `None of the ${total} trials matches.`),
    );
    this.ranges.replaceChildren(...this.section.filterButtons());
  }
}

function rangeText(column, [low, high]) {
  if (column.labels) return `${column.name}: ${column.labels.filter((_, at) => low <= at && at <= high).join(", ") || "none"}`;
  const ends = [low > -Infinity && `from ${formatNumber(low, 4)}`, high < Infinity && `up to ${formatNumber(high, 4)}`];
  return `${column.name} ${ends.filter(Boolean).join(" ") || "is used"}`;
}

function sparkline({step, score}) {
  const [low, high] = [Math.min(...score), Math.max(...score)];
  const x = value => 4 + 152 * (value - 1) / (step.at(-1) - 1);
  const y = value => 52 - 48 * (value - low) / (high - low || 1);
  const points = step.map((value, index) => `${x(value)},${y(score[index])}`).join(" ");
  const line = makeSvg("polyline", {points, fill: "none", stroke: "currentColor", "stroke-width": 1.5});
  const range = `steps 1 to ${step.at(-1)}, from ${formatNumber(score[0], 4)} to ${formatNumber(score.at(-1), 4)}`;
  return make("span", {}, makeSvg("svg", {width: 160, height: 56}, line), make("p", {className: "quiet"}, range));
}

function trialCard(trials, row) {
  const buttons = [["Copy Python", "python"], ["Copy JSON", "json"], ["Close", "close"]].map(([label, action]) => {
    const element = make("button", {}, label);
    element.dataset.do = action;
    return element;
  });
  const head = make("p", {className: "buttons"}, make("b", {}, `${trials.title(row)}: ${trials.text("state", row)}`), ...buttons);
  head.dataset.row = row;
  const line = (title, keys) => make("p", {}, make("b", {}, `${title}: `), trials.facts(keys, row).join(", "));
  const steps = trials.curves && row < trials.scored ? ["best_step", "steps"] : [];
  const text = make(
    "div",
    {},
    line("Results", ["value", ...steps, ...trials.metrics.map(column => column.key), "seconds"]),
    line("Parameters", trials.parameters.flatMap(parameter => parameter.columns.map(column => column.key))),
  );
  const curve = trials.curves?.starts[row + 1] - trials.curves?.starts[row] > 1 ? [sparkline(trials.curve(row))] : [];
  const note = trials.texts[trials.values.text[row]];
  return [head, make("div", {className: "facts"}, text, ...curve), ...note ? [make("pre", {}, note)] : []];
}
