// Started by under_pyodide.py, with Python's path and then pytest's arguments.
import { fileURLToPath } from "node:url";
import { addGraphviz } from "../../build/browser/graphviz.js";
import { loadPyodide } from "../../build/browser/node_modules/pyodide/pyodide.mjs";

const [path, ...options] = process.argv.slice(2);
const pyodide = await loadPyodide();
await addGraphviz(pyodide);
pyodide.mountNodeFS("/project", fileURLToPath(new URL("../..", import.meta.url)));
pyodide.FS.chdir("/project");
pyodide.pyimport("sys").path.extend(path.split(":"));
process.exit(pyodide.pyimport("pytest").main(pyodide.toPy(options)));
