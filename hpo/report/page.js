// The page as a whole: its sections, its copy buttons, printing, and following a running study.

const POLL_MILLISECONDS = 1000;
const main = document.querySelector("main");

const page = {
  sections: new Map(), // an element -> its Section
  hidden: new Set(), // the strategies that the reader has hidden
  printing: false,

  findSections() {
    for (const element of main.querySelectorAll(".explored")) {
      if (!this.sections.has(element)) this.sections.set(element, new Section(element));
    }
  },

  opened() {
    return [...this.sections.values()].filter(section => section.data && section.element.isConnected);
  },

  toggle(strategy) {
    if (!this.hidden.delete(strategy)) this.hidden.add(strategy);
    for (const section of this.opened()) section.filter();
  },
};

async function copy(text, source) {
  await navigator.clipboard.writeText(text);
  if (source.textContent === "Copied") return;
  const label = source.textContent;
  source.textContent = "Copied";
  setTimeout(() => source.textContent = label, 1200);
}

main.addEventListener("click", ({target}) => {
  const action = target.dataset.do;
  if (!action) return;
  if (action === "command") return copy(document.getElementById("command").textContent, target);
  const section = page.sections.get(target.closest(".explored")).open();
  const row = Number(target.parentElement.dataset.row);
  if (action === "choose") section.choose(row);
  else if (action === "close") section.choose(-1);
  else copy(section.trials.source(row, action), target);
});

// Drawing needs no timer, so every figure is drawn before the browser lays the pages out.
for (const [event, printing] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(event, () => {
    page.printing = printing;
    for (const section of page.sections.values()) section.open().show();
  });
}

/** Makes `shown` like `fresh` in place, so that scrolling, focus, open details and the figures are undisturbed. */
function patch(shown, fresh) {
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  if ("own" in shown.dataset) return;
  for (const {name, value} of fresh.attributes) if (name !== "open") shown.setAttribute(name, value);
  const kind = node => `${node.nodeName} ${node.id ?? ""} ${node.dataset?.key ?? ""}`;
  const spare = Map.groupBy([...shown.childNodes].filter(node => !node.matches?.(".chosen")), kind);
  const pairs = [...fresh.childNodes].map(node => [spare.get(kind(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = shown.firstChild;
  for (const [old, node] of pairs) {
    if (old) patch(old, node);
    if (old && old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? node, next);
  }
}

async function update() {
  const response = await fetch("/", {headers: {"If-None-Match": main.dataset.version}}).catch(() => null);
  document.getElementById("offline").hidden = Boolean(response?.ok || response?.status === 304);
  if (response?.ok) {
    patch(main, new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main"));
    for (const section of page.opened()) section.load();
    page.findSections();
  }
}

async function follow() {
  while (true) {
    await new Promise(resolve => setTimeout(resolve, POLL_MILLISECONDS));
    if (!document.hidden) await update().catch(reportError);
  }
}

page.findSections();
if (main.dataset.version) follow();
