// Makes each Python block of a page editable and runnable. The pages need no mark-up for it:
// a block in a folded "Solution" is a solution, and the block before that is its exercise.
import { makeEditor } from "./editor.js";

const WORKER = new URL("worker.js", document.currentScript.src);
const LONGEST_OUTPUT = 50_000;
const FROM_DISK = "A browser runs Python only in a page that comes from a server. In the site's folder, " +
  "run python -m http.server, and open http://localhost:8000.";
let worker, running, finish;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

class Block {
  constructor(element, number, key) {
    Object.assign(this, { element, number, key, original: source(element) });
    this.isSolution = Boolean(element.closest("details"));
    this.isScript = Boolean(element.closest(".script"));
    const next = element.nextElementSibling;
    this.expected = next?.matches(".language-text") ? next : null;
    const solution = next?.matches("details") && next.querySelector(".language-python");
    this.check = solution ? source(solution).match(/^assert (.*)$(?!\n)/m)?.[1] : undefined;

    let saved;
    try { saved = localStorage.getItem(key); } catch {} // `edited` says so if storage is blocked
    this.editor = makeEditor(saved ?? this.original, `Block ${number}`, () => run(this), () => this.edited());
    const button = (name, title, onclick) => make("button", { className: name.toLowerCase(), title, onclick }, name);
    this.buttons = [
      button("Run", "Run this block, after any above it that are new or changed", () => run(this)),
      ...(this.check ? [button("Check", "Run your answer, and mark it", () => run(this, this.check))] : []),
      button("Stop", "End Python, and forget all variables", stop),
      ...(this.isScript ? [] : [button("Restart", "Forget all variables, and run from the top to here", () => (stop(), run(this)))]),
      this.copy = button("Copy", "Copy the code", null),
      button("Reset", "Bring back the original code", () => this.reset()),
    ];
    this.status = make("span", { className: "status", role: "status" });
    this.output = make("div", { className: "output" });
    const label = make("span", { className: "number" }, `Block ${number}`);
    element.replaceChildren(this.editor.element, make("div", { className: "bar" }, ...this.buttons, this.status, label), this.output);
    element.classList.replace("highlight", "runnable");
    this.showEdits();
  }

  showEdits() {
    this.copy.dataset.clipboardText = this.editor.code; // the theme does the copying
    return this.element.classList.toggle("edited", this.editor.code !== this.original);
  }

  edited() {
    if (!running) this.say("", "");
    try {
      if (this.showEdits()) localStorage.setItem(this.key, this.editor.code);
      else localStorage.removeItem(this.key);
    } catch {
      this.status.replaceChildren("This browser will not keep your edits.");
    }
  }

  reset() {
    this.editor.code = this.original;
    this.clear();
    if (this.expected) this.expected.hidden = false;
  }

  clear() {
    for (const file of this.output.querySelectorAll("a")) URL.revokeObjectURL(file.href);
    this.output.replaceChildren();
    this.editor.blame(null);
  }

  say(state, ...words) {
    this.element.dataset.state = state;
    this.status.replaceChildren(...words);
  }

  text(text) {
    if (!this.output.lastChild?.matches(".printed")) this.output.append(make("pre", { className: "printed" }));
    const printed = this.output.lastChild, all = printed.textContent + text;
    const kept = all.length > LONGEST_OUTPUT ? "(Earlier output is left out.)\n" + all.slice(-LONGEST_OUTPUT) : all;
    printed.textContent = kept.replace(/^.*\r(?=.)/gm, ""); // a progress bar writes over its line
    this.scrolling ||= requestAnimationFrame(() => ([printed.scrollTop, this.scrolling] = [printed.scrollHeight, 0]));
  }

  error(text, line) {
    this.output.append(make("pre", { className: "error" }, text));
    this.editor.blame(line);
  }

  file(name, bytes) {
    const type = { html: "text/html;charset=utf-8", svg: "image/svg+xml" }[name.split(".").pop().toLowerCase()];
    // A picture runs no script, and the frame cannot reach this page. The link's type opens nothing.
    const url = type => URL.createObjectURL(new Blob([bytes], { type }));
    if (type?.startsWith("text")) this.output.append(make("iframe", { sandbox: "allow-scripts", title: name, src: url(type) }));
    else if (type) this.output.append(make("div", { className: "drawing" }, make("img", { alt: name, src: url(type) })));
    this.output.append(make("a", { download: name, href: url("application/octet-stream") }, `Download ${name}`));
  }
}

function source(element) {
  return element.querySelector("code").textContent.trimEnd();
}

function stop() {
  if (worker) worker.onmessage = null, worker.terminate();
  worker = null;
  for (const block of blocks) block.ran = null;
  finish?.(false);
}

/** Run one block in the worker, and report its progress on the block that was clicked. */
function execute(block, check) {
  const { code } = block.editor;
  block.clear();
  block.say("", "");
  // The blocks below were run after other code than this, so they are due again.
  if (block.ran !== code && !block.isSolution) for (const below of blocks.slice(block.number)) below.ran = null;
  block.ran = code;
  running.say("running", worker ? "Running…" : "Loading Python…");
  worker ??= new Worker(WORKER, { type: "module" });
  return new Promise(done => {
    finish = done;
    const handlers = {
      progress: value => running.say("running", ...(value < 1 ? ["Loading Python ", make("progress", { value })] : ["Starting Python…"])),
      started() {
        running.say("running", block === running ? "Running…" : `Running block ${block.number}…`);
        if (block.expected) block.expected.hidden = true;
      },
      crash: reason => (running.error(reason), stop()),
      done,
    };
    worker.onmessage = ({ data: [kind, ...parts] }) => (handlers[kind] ?? block[kind].bind(block))(...parts);
    worker.onerror = () => handlers.crash("Python could not start. Check the connection, and that the browser is up to date.");
    worker.postMessage({ code, name: `<block ${block.number}>`, check });
  });
}

async function run(block, check) {
  if (running) return running === block || block.say("", `Block ${running.number} is still running.`);
  if (location.protocol === "file:") return block.clear(), block.error(FROM_DISK);
  running = block;
  // Blocks above come first, from the first that is new or changed. Solutions run only on request.
  const above = blocks.slice(0, block.number - 1).filter(each => !each.isSolution);
  const stale = above.findIndex(each => each.ran !== each.editor.code);
  const queue = [...(stale < 0 ? [] : above.slice(stale)), block];
  for (const each of queue) {
    each.failed = !(await execute(each, each === block ? check : undefined));
    if (!worker) break;
    if (each !== block) each.say(each.failed ? "failed" : "done", "");
  }
  const culprit = block.failed && above.find(each => each.failed && !each.check);
  if (!worker) block.say("stopped", "Stopped.");
  else if (culprit) block.say("failed", `Block ${culprit.number} failed too. Look there first.`);
  else if (check) block.say(block.failed ? "failed" : "right", block.failed ? "✗ Not yet" : "✓ Correct");
  else block.say(block.failed ? "failed" : "done", block.failed ? "Failed." : "Done.");
  running = finish = null;
  if (block.isScript) stop(); // a script starts afresh each time
}

// An edit is kept under its block's original code, so it stays with that block as the manual changes.
const page = location.pathname.replace(/\/$/, "/index.html"), keys = new Set();
const blocks = [...document.querySelectorAll(".language-python:not(.doc *)")].map((element, index) => {
  let key = `${page}\n${source(element)}`;
  while (keys.has(key)) key += "\n";
  keys.add(key);
  return new Block(element, index + 1, key);
});
