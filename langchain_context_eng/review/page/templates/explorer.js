// Conversation text only ever enters the page as text nodes.
"use strict";

const ROWS_AT_ONCE = 200;
const MARKS_IN_A_MESSAGE = 100;
const AROUND = 30;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const span = (start, end) => (end - start > 1 ? `${start + 1}–${end}` : `${end}`);

function patternFor(query) {
  const words = query.trim().split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return words[0] ? new RegExp(words.join("\\s+"), "gi") : null;
}

function marked(text, pattern) {
  const parts = [];
  let end = 0;
  for (const found of pattern ? text.matchAll(pattern) : []) {
    parts.push(text.slice(end, found.index), element("mark", "", found[0]));
    end = found.index + found[0].length;
    if (parts.length >= 2 * MARKS_IN_A_MESSAGE) break;
  }
  return [...parts, text.slice(end)];
}

class Explorer {
  constructor(article) {
    this.find = (selector) => article.querySelector(selector);
    Object.assign(this, JSON.parse(this.find(".data").textContent));
    this.pattern = null;
    this.current = this.requests.length - 1;
    this.find(".search").addEventListener("input", (event) => this.search(event.target.value));
    this.find(".more").addEventListener("click", () => this.addRows());
    this.find(".previous").addEventListener("click", () => this.show(this.current - 1));
    this.find(".next").addEventListener("click", () => this.show(this.current + 1));
    this.find(".number").addEventListener("change", (event) => this.show(Math.round(event.target.value) - 1));
    article.querySelectorAll(".sent .step").forEach((step, index) => {
      step.addEventListener("click", () => this.open(index));
    });
    this.search("");
  }

  search(query) {
    this.pattern = patternFor(query);
    this.holds = this.forms.map((form) => Boolean(this.pattern) && form.text.search(this.pattern) >= 0);
    const holding = (life) => [life, ...life.stretches].some((each) => this.holds[each.form]);
    this.listed = this.pattern ? this.lives.filter(holding) : this.lives;
    this.find(".rows").replaceChildren();
    this.addRows();
    this.find(".found").textContent = this.pattern ? this.summary() : "";
    this.show(this.current);
  }

  summary() {
    if (!this.listed.length) return "Nothing holds it.";
    const stretches = this.listed.flatMap((life) => life.stretches).filter((each) => this.holds[each.form]);
    const runs = [];
    for (const { start, end } of stretches.sort((a, b) => a.start - b.start)) {
      const last = runs.at(-1);
      if (last && start <= last.end) last.end = Math.max(last.end, end);
      else runs.push({ start, end });
    }
    const own = this.listed.filter((life) => this.holds[life.form] && this.forms[life.form].origin !== null);
    const shown = runs.map((run) => span(run.start, run.end)).join(", ");
    const where = shown ? `Requests that showed it: ${shown}, of ${this.requests.length}.` : "No request showed it.";
    return `In ${count(own.length, "message")}. ${where}`;
  }

  addRows() {
    const rows = this.find(".rows");
    const next = this.listed.slice(rows.childElementCount, rows.childElementCount + ROWS_AT_ONCE);
    rows.append(...next.map((life) => this.row(life)));
    this.find(".more").hidden = rows.childElementCount === this.listed.length;
  }

  row(life) {
    const form = this.forms[life.form];
    const from = this.pattern ? Math.max(0, form.text.search(this.pattern) - AROUND) : 0;
    const opening = marked((from ? "…" : "") + form.text.slice(from, from + 8 * AROUND), this.pattern);
    const name = form.origin === null ? "Put in" : `[${form.origin}]`;
    const label = element("b", "", `${name} ${(this.pattern ? "" : life.source) || this.labels[form.kind]}`);
    const details = element("details", "", element("summary", "", label, " ", ...opening));
    details.addEventListener("toggle", () => details.append(...this.details(life)), { once: true });
    const track = element("div", "track", ...life.stretches.map((stretch) => this.bar(stretch)));
    track.addEventListener("click", (event) => {
      const { left, width } = track.getBoundingClientRect();
      this.open(Math.floor(((event.clientX - left) / width) * this.requests.length), form.origin);
    });
    return element("div", `life ${form.kind}`, details, track);
  }

  details(life) {
    const stages = life.stretches.map((stretch) => element("li", "", this.describe(stretch)));
    const text = element("pre", "", ...marked(this.forms[life.form].text, this.pattern));
    return [element("ul", "", ...stages), text];
  }

  state(stretch) {
    if (stretch.form === null) return "absent";
    return this.forms[stretch.form].whole ? "whole" : "shortened";
  }

  describe(stretch) {
    const state = this.state(stretch);
    const words = { whole: "shown whole", shortened: "shortened", absent: "left out" }[state];
    const why = state !== "whole" && stretch.why ? ` ${stretch.why}` : "";
    return `Request${stretch.end - stretch.start > 1 ? "s" : ""} ${span(stretch.start, stretch.end)}: ${words}${why}`;
  }

  bar(stretch) {
    const bar = element("span", this.state(stretch));
    bar.style.left = `${(100 * stretch.start) / this.requests.length}%`;
    bar.style.width = `${(100 * (stretch.end - stretch.start)) / this.requests.length}%`;
    bar.title = this.describe(stretch);
    return bar;
  }

  formsOf(index) {
    const shown = [];
    for (const request of this.requests.slice(0, index + 1)) {
      shown.length = request.kept;
      for (const form of request.added) shown.push(form);
    }
    return this.requests[index].refused ? [] : shown;
  }

  show(index, origin = null) {
    this.current = Math.min(Math.max(index, 0), this.requests.length - 1);
    const request = this.requests[this.current];
    const shown = this.formsOf(this.current);
    const facts = [`of ${this.requests.length}`, count(shown.length, "message"), count(request.tokens, "token")];
    if (request.note) facts.push(request.note);
    if (this.pattern) facts.push(shown.some((form) => this.holds[form]) ? "shows the text" : "does not show the text");
    this.find(".about").textContent = facts.join(" · ");
    this.find(".number").value = this.current + 1;
    this.find(".previous").disabled = this.current === 0;
    this.find(".next").disabled = this.current === this.requests.length - 1;
    const turns = shown.map((form) => this.turn(this.forms[form]));
    const list = this.find(".request");
    list.replaceChildren(...(this.tools.names ? [this.toolList()] : []));
    for (const turn of turns) list.append(turn);
    const sought = (form) => (origin === null ? this.holds[form] : this.forms[form].origin === origin);
    const target = turns[shown.findIndex(sought)];
    list.scrollTop = target ? target.offsetTop - list.offsetTop : 0;
  }

  open(index, origin) {
    this.show(index, origin);
    this.find(".viewer").scrollIntoView({ block: "nearest" });
  }

  turn(form) {
    const what = form.origin === null ? "put in" : `messages[${form.origin}]${form.whole ? "" : ", shortened"}`;
    const about = element("span", "muted", ` ${what} · ${count(form.tokens, "token")}`);
    const text = element("pre", "", ...marked(form.text, this.pattern));
    return element("div", `turn ${form.kind}`, element("b", "", form.role), about, text);
  }

  toolList() {
    const summary = element("summary", "", `Tools: ${this.tools.names}`);
    return element("div", "turn tools", element("details", "", summary, element("pre", "", this.tools.schemas)));
  }
}

for (const article of document.querySelectorAll("article")) new Explorer(article);
