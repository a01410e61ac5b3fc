// node query.js UI_FOLDER TRACE SQL...
// Runs the WebAssembly build of Perfetto's trace processor without a browser. Each query selects one text
// column, and its rows are printed as one line of JSON.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const [folder, trace, ...queries] = process.argv.slice(2);

// As much of Protocol Buffers as TraceProcessorRpcStream needs.
function varint(value) {
  const bytes = [];
  for (; value > 127; value = Math.floor(value / 128)) bytes.push((value % 128) | 128);
  return Buffer.from([...bytes, value]);
}
const numberField = (id, value) => Buffer.concat([varint(id * 8), varint(value)]);
const bytesField = (id, bytes) => Buffer.concat([varint(id * 8 + 2), varint(bytes.length), bytes]);

function fieldsOf(message, wanted) {
  let at = 0;
  const readVarint = () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      value += (message[at] & 127) * scale;
      if (message[at++] < 128) return value;
    }
  };
  const found = [];
  while (at < message.length) {
    const tag = readVarint();
    const number = readVarint();
    const value = tag & 2 ? message.subarray(at, (at += number)) : number;
    if (tag >> 3 === wanted) found.push(value);
  }
  return found;
}
const descend = (messages, ...ids) => ids.reduce((all, id) => all.flatMap((one) => fieldsOf(one, id)), messages);

// The bundle expects to be a web worker that fetches its WebAssembly synchronously.
const node = process;
Object.assign(globalThis, {
  self: globalThis,
  location: { href: "" },
  WorkerGlobalScope: class {},
  XMLHttpRequest: class {
    open(_method, name) { this.name = name; }
    send() { this.response = fs.readFileSync(path.join(folder, path.basename(this.name))); }
  },
  process: undefined,
});
vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));
globalThis.process = node;

let replies = [];
let sequence = 0;
const port = { postMessage: (reply) => replies.push(Buffer.from(reply)) };
self.onmessage({ data: port });

const [APPEND, FINALIZE, QUERY] = [1, 2, 3];
function call(method, resultId, body = Buffer.alloc(0)) {
  replies = [];
  const request = Buffer.concat([numberField(1, sequence++), numberField(2, method), body]);
  port.onmessage({ data: new Uint8Array(bytesField(1, request)) });
  const results = descend([Buffer.concat(replies)], 1, resultId);
  for (const error of descend(results, 2)) throw new Error(error.toString());
  return results;
}

setTimeout(() => {
  call(APPEND, 201, bytesField(101, fs.readFileSync(trace)));
  call(FINALIZE, 0);
  for (const sql of queries) {
    const batches = descend(call(QUERY, 203, bytesField(103, bytesField(1, Buffer.from(sql)))), 3, 5);
    console.log(JSON.stringify(batches.flatMap((texts) => texts.toString().split("\0").slice(0, -1))));
  }
});
