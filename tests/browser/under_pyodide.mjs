// Started by under_pyodide.py, with the folder of downloads, Python's path and pytest's arguments.
import { fileURLToPath, pathToFileURL } from "node:url";

const [cache, path, ...options] = process.argv.slice(2);
const { addGraphviz } = await import(pathToFileURL(`${cache}/graphviz.js`));
const { loadPyodide } = await import(pathToFileURL(`${cache}/node_modules/pyodide/pyodide.mjs`));
const pyodide = await loadPyodide();
await addGraphviz(pyodide);
pyodide.mountNodeFS("/project", fileURLToPath(new URL("../..", import.meta.url)));
// By this name gradcheck knows a library, and does not search all of Hypothesis for tensors.
pyodide.mountNodeFS("/site-packages", `${cache}/packages`);
pyodide.FS.chdir("/project");
pyodide.pyimport("sys").path.extend(pyodide.toPy([...path.split(":"), "/site-packages"]));
process.exit(pyodide.pyimport("pytest").main(pyodide.toPy(options)));
