// Python, off the page's thread. It is sent a block, and answers with messages that end in "done".
import { loadPyodide } from "pyodide";
import createPyodideModule from "pyodide/pyodide.asm.mjs";
import { addGraphviz } from "./graphviz.js";

// Pyodide reports no progress, so count the bytes of all that is fetched.
let loaded = 0;
const plainFetch = fetch;
self.fetch = async (url, options) => {
  const response = await plainFetch(url, options).catch(() => null);
  if (!response?.ok) {
    crash(`Could not load ${url}. Check the connection, and run again.`);
    return new Promise(() => {}); // the page is about to end this worker
  }
  const counter = new TransformStream({
    transform(chunk, next) {
      postMessage(["progress", (loaded += chunk.length) / TOTAL_BYTES]);
      next.enqueue(chunk);
    },
  });
  // WebAssembly loads only with this type, which not every server gives it.
  const headers = String(url).endsWith(".wasm") ? { "Content-Type": "application/wasm" } : {};
  return new Response(response.body.pipeThrough(counter), { headers });
};

// A loop that prints without end must not swamp the page, or Stop could not be pressed.
// So after a burst of messages, text is sent only 20 times a second.
let unsent = "", lastSent = 0, burst = 0;
function flush() {
  if (unsent) postMessage(["text", unsent]);
  [unsent, lastSent] = ["", performance.now()];
}
function write(text) {
  unsent += text;
  if (burst++ < 4000 || performance.now() - lastSent > 50) flush();
}
function send(...message) {
  flush();
  postMessage(message.map(part => part?.toJs?.() ?? part));
}
const crash = reason => send("crash", reason);

async function start() {
  const archives = ["packages.zip", "library.zip"].map(async name => (await fetch(name)).arrayBuffer());
  const pyodide = await loadPyodide({ indexURL: new URL(".", location).href, createPyodideModule });
  await addGraphviz(pyodide);
  const extractDir = pyodide.pyimport("site").getsitepackages()[0];
  for (const archive of archives) pyodide.unpackArchive(await archive, "zip", { extractDir });
  return pyodide.pyimport("session").Session(write, send);
}

const session = start();
onmessage = async ({ data: { code, name, check } }) => {
  try {
    const python = await session;
    burst = 0;
    send("started");
    send("done", python.run(code, name, check));
  } catch (error) {
    const tooDeep = /call stack|recursion/i.test(error);
    crash(tooDeep ? "The calls went too deep. Does a function call itself without end?" : `Python failed: ${error}`);
  }
};
