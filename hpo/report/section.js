// One section of the page: its data, and the reader's choices, which its table and all of its figures show.

class Section {
  figures = new Map();
  ranges = new Map(); // a column's key -> [low, high]
  chosen = -1; // a row
  state = 0; // counts the changes, so that a figure knows whether it is out of date

  constructor(element) {
    this.element = element;
    const notice = entries => entries.some(entry => entry.isIntersecting) && this.open();
    new IntersectionObserver(notice, {rootMargin: "400px"}).observe(element);
  }

  /** A section reads its data only once it is near, so that a large page opens at once. */
  open() {
    if (!this.data) this.load();
    return this;
  }

  load() {
    const identity = this.chosen >= 0 && this.trials.identity(this.chosen);
    this.data = JSON.parse(document.getElementById(`data-${this.element.id}`).textContent);
    const elements = [...this.element.querySelectorAll("figure")];
    this.figures = new Map(elements.map(element => [element, this.figures.get(element) ?? new Figure(element, this)]));
    if (!this.data.trials) return this.show();
    this.trials = new Trials(this.data.trials);
    this.table ??= new TrialsTable(this.element.querySelector(".explorer"), this);
    this.card ??= this.element.appendChild(make("aside", {className: "chosen", hidden: true}));
    for (const key of this.ranges.keys()) if (!this.trials.columns.has(key)) this.ranges.delete(key);
    this.chosen = identity ? this.trials.find(identity) : -1;
    this.filter(this.table.first);
  }

  filter(position = 0) {
    if (!this.trials) return this.show();
    const {values, count, columns} = this.trials;
    const hidden = columns.get("strategy").labels.map(name => page.hidden.has(name));
    const tests = this.trials.tests(this.table.search.value);
    for (const [key, [low, high]] of this.ranges) tests.push(row => low <= values[key][row] && values[key][row] <= high);
    this.filtered = tests.length > 0;
    this.matching = [];
    this.others = [];
    for (let row = 0; row < count; row++) {
      if (!hidden[values.strategy[row]]) (tests.every(test => test(row)) ? this.matching : this.others).push(row);
    }
    this.table.sort();
    this.table.turnTo(position);
    this.show();
  }

  narrow(key, range) {
    this.ranges.set(key, range);
    this.filter();
  }

  choose(row) {
    this.chosen = row;
    this.table.reveal(row);
    this.show();
  }

  /** A button for each chosen range, which takes it away. */
  filterButtons() {
    return [...this.ranges].map(([key, range]) => {
      const remove = () => {
        this.ranges.delete(key);
        this.filter();
      };
      return button(`${rangeText(this.trials.columns.get(key), range)} ✕`, remove, {title: "Remove this range"});
    });
  }

  show() {
    this.state++;
    if (this.card) {
      const parts = this.chosen < 0 ? [] : trialCard(this.trials, this.chosen);
      if (this.ranges.size) {
        const count = make("b", {}, `${this.matching.length.toLocaleString("en")} trials match`);
        parts.unshift(make("p", {className: "buttons"}, count, ...this.filterButtons()));
      }
      this.card.hidden = !parts.length;
      this.card.replaceChildren(...parts);
    }
    for (const figure of this.figures.values()) figure.refresh();
  }

  /** A figure's data: a sample of the trials that match and of the others, the front, and the chosen trial. */
  records({keys, most}) {
    const {trials, chosen, filtered} = this;
    const scored = rows => rows.filter(row => row < trials.scored);
    const sample = (rows, size) => {
      const front = keys.includes("front") ? rows.filter(row => trials.values.front[row]) : [];
      return new Set([...evenly(rows, size), ...evenly(front, size), ...rows.filter(row => row === chosen)]);
    };
    const records = (rows, matches) => [...rows].sort((a, b) => b - a)
      .map(row => ({...trials.record(row, keys), matches, filtered, chosen: row === chosen}));
    return [
      ...records(sample(scored(this.others), Math.ceil(most / 2)), false),
      ...records(sample(scored(this.matching), most), true),
    ];
  }

  describe(row) {
    const facts = this.trials.facts(["value", ...this.data.goals, ...this.data.shown.slice(0, 10)], row);
    return [this.trials.title(row), ...facts].join("\n");
  }
}
