// Pipes requests from stdin through Perfetto's engine, which is built for a web worker, and its replies to stdout.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInNewContext } from 'node:vm';

const folder = process.argv[2];
const worker = {
  console: new console.Console(process.stderr),
  location: { href: '' },
  importScripts() {},
  XMLHttpRequest: class {
    open() {}
    send() {
      this.response = readFileSync(join(folder, 'trace_processor.wasm'));
    }
  },
  crypto, performance, setTimeout, TextDecoder, Uint8Array,
};
worker.self = worker;
runInNewContext(readFileSync(join(folder, 'engine_bundle.js'), 'utf8'), worker);
await new Promise((resolve) => setTimeout(resolve));

const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
port.onmessage({ data: readFileSync(0) });
