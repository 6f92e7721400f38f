// Folds one run's events into the entries that a person reads, and into the run's figures.

import { elapsed } from "../format.js";

// Text is cut into pieces, at a line's end where there is one, so that a new word lays out only the last piece.
const PIECE_CHARACTERS = 6000;

export class RunRecord {
  usage = {};
  events = 0;
  toolCalls = 0;
  firstTextMs = null;
  #calls = new Map();
  #approvals = new Map();
  #text = null;

  /** `sheet` takes each new entry through `add`, and is told of a changed one through `update`. */
  constructor(run, sheet) {
    this.run = run;
    this.sheet = sheet;
    sheet.add({ kind: "prompt", text: run.subTask.prompt });
  }

  get waiting() {
    return this.#approvals.size > 0;
  }

  receive = (event) => {
    this.events += 1;
    switch (event.type) {
      case "assistant":
        return this.#say(event);
      case "tool_call":
        this.toolCalls += 1;
        return this.#calls.set(event.toolCallId, this.#add({ kind: "tool", call: event }, event));
      case "tool_result":
        return this.#settle(this.#calls, event.toolCallId, { result: event });
      case "usage":
        return Object.entries(event.usage).forEach(([name, n]) => (this.usage[name] = (this.usage[name] ?? 0) + n));
      case "progress":
        return this.#progress(event);
      case "result":
      case "error":
        return this.#end(event);
    }
  };

  #add(entry, event) {
    this.#text = null;
    entry.at = elapsed(this.run.startedAt, event.ts);
    this.sheet.add(entry);
    return entry;
  }

  #settle(open, id, changes) {
    if (open.has(id)) this.sheet.update(Object.assign(open.get(id), changes));
    return open.delete(id);
  }

  #say(event) {
    // The blank lines that part one model call's text from the last one's are not needed beside a tool call.
    const message = this.#text ? event.message : event.message.replace(/^\n+/, "");
    if (!message) return;
    this.firstTextMs ??= elapsed(this.run.startedAt, event.ts);
    let piece = this.#text ?? this.#add({ kind: "text", text: "" }, event);
    let rest = piece.text + message;
    while (rest.length > PIECE_CHARACTERS) {
      const cut = cutPoint(rest.slice(0, PIECE_CHARACTERS));
      this.sheet.update(Object.assign(piece, { text: rest.slice(0, cut) }));
      rest = rest.slice(cut);
      piece = this.#add({ kind: "text", text: "", continued: true }, event);
    }
    this.sheet.update(Object.assign(piece, { text: rest }));
    this.#text = piece;
  }

  #progress(event) {
    const { approval, decision, child, message } = event;
    if (approval) {
      const entry = { kind: "approval", approval, delegated: approval.runId !== this.run.id };
      this.#approvals.set(approval.id, this.#add(entry, event));
    } else if (!decision || !this.#settle(this.#approvals, decision.id, { status: decision.status, text: message })) {
      this.#add({ kind: "note", text: message, child }, event);
    }
  }

  #end(event) {
    if (event.type === "result" && this.firstTextMs === null) this.#say(event);
    for (const id of this.#calls.keys()) this.#settle(this.#calls, id, { abandoned: true });
    for (const [id, { approval }] of this.#approvals) {
      this.#settle(this.#approvals, id, {
        status: "expired",
        text: `${approval.toolName} was still waiting when the run ended`,
      });
    }
    const error = event.type === "error" ? event.message : null;
    this.#add({ kind: "end", error, runId: this.run.id, usage: this.usage }, event);
  }
}

function cutPoint(text) {
  const afterBreak = text.lastIndexOf("\n") + 1 || text.lastIndexOf(" ") + 1;
  return afterBreak || text.length - (/[\ud800-\udbff]$/.test(text) ? 1 : 0);
}
