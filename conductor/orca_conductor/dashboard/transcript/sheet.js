// The scrolling transcript. Entries are kept in blocks, and only the blocks near the view have elements,
// so the cost of a frame does not depend on the length of the run.

import { h, morph } from "../dom.js";
import { icon } from "../parts/icons.js";
import { entryView, guessHeight } from "./entries.js";

const BLOCK_PIXELS = 1500;
const NEAR = "1000px";
const AT_END_PIXELS = 24;

export class Sheet {
  #content = h("div.entries");
  #scroller = h("div.scroller", { tabindex: 0, role: "region", "aria-label": "Transcript" }, this.#content);
  #jump = h("button.jump", { hidden: true, onclick: () => this.toEnd() }, icon("down"), "Jump to the end");
  element = h("div.sheet", this.#scroller, this.#jump);
  #blocks = new Map();
  #last = null;
  #stale = new Set();
  #following;
  #top = 0;
  #nearby = new IntersectionObserver((changes) => changes.forEach((one) => this.#cross(one)), {
    root: this.#scroller,
    rootMargin: NEAR,
  });

  /** While `following`, the end stays in view. Scrolling up stops that, and scrolling to the end starts it. */
  constructor(signal, following) {
    this.#following = following;
    this.#scroller.onscroll = () => this.#scrolled();
    const sizes = new ResizeObserver(() => this.#settle());
    [this.#content, this.#scroller].forEach((element) => sizes.observe(element));
    signal.addEventListener("abort", () => [sizes, this.#nearby].forEach((observer) => observer.disconnect()));
  }

  add(entry) {
    const previous = this.#last?.entries.at(-1);
    if (previous) this.#last.settledHeight += guessHeight(previous);
    if (!previous || this.#last.settledHeight > BLOCK_PIXELS) {
      this.#last = { element: h("div.block"), entries: [], settledHeight: 0, nodes: null, changed: new Set() };
      this.#blocks.set(this.#last.element, this.#last);
    }
    entry.block = this.#last;
    this.#last.entries.push(entry);
    this.update(entry);
  }

  update(entry) {
    if (!this.#stale.size) requestAnimationFrame(() => this.#flush());
    if (entry.block.nodes) entry.block.changed.add(entry);
    this.#stale.add(entry.block);
  }

  toEnd() {
    this.#following = true;
    if (document.activeElement === this.#jump) this.#scroller.focus();
    this.#settle();
  }

  #view(entry) {
    return entryView(entry, (changes) => {
      // Whoever opens an entry wants to read it, and not to be carried past it.
      if (changes.open) this.#following = false;
      this.update(Object.assign(entry, changes));
    });
  }

  #flush() {
    for (const block of this.#stale) {
      if (!block.element.parentNode) {
        this.#content.append(block.element);
        this.#nearby.observe(block.element);
      }
      if (block.nodes) block.changed.forEach((entry) => this.#draw(block, entry));
      else block.element.style.height = `${block.entries.reduce((sum, entry) => sum + guessHeight(entry), 0)}px`;
      block.changed.clear();
    }
    this.#stale.clear();
  }

  #draw(block, entry) {
    const node = block.nodes.get(entry);
    if (!node) return block.nodes.set(entry, block.element.appendChild(this.#view(entry)));
    const focused = node.contains(document.activeElement);
    morph(node, this.#view(entry));
    if (focused && !node.contains(document.activeElement)) this.#scroller.focus({ preventScroll: true });
  }

  #cross({ target, isIntersecting, boundingClientRect }) {
    const block = this.#blocks.get(target);
    if (isIntersecting && !block.nodes) {
      block.nodes = new Map();
      block.entries.forEach((entry) => this.#draw(block, entry));
      target.style.height = "";
    } else if (!isIntersecting && block.nodes && !target.contains(document.activeElement)) {
      block.nodes = null;
      target.style.height = `${boundingClientRect.height}px`;
      target.replaceChildren();
    }
  }

  get #atEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
    return scrollHeight - scrollTop - clientHeight < AT_END_PIXELS;
  }

  #scrolled() {
    // New entries also put the end out of view. Only a move upwards is the reader's doing.
    if (this.#atEnd) this.#following = true;
    else if (this.#scroller.scrollTop < this.#top) this.#following = false;
    this.#top = this.#scroller.scrollTop;
    this.#jump.hidden = this.#following;
  }

  #settle() {
    if (this.#following) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#top = this.#scroller.scrollTop;
    this.#jump.hidden = this.#following || this.#atEnd;
  }
}
