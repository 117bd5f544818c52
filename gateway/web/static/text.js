// Shows names and payloads, which others have chosen, so that they can neither hide nor reorder anything.

import { el } from "./dom.js";

const controls = /((?:(?!\t)[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\u200b\ufeff])+)/u;
const notASCII = /([^\t -~]+)/;
const shortEscapes = new Map([["\n", "\\n"], ["\r", "\\r"]]);

/**
 * @param {string} run
 * @param {number} firstWide the first code that is no single byte
 * @returns {string} each character spelt as in Go
 */
function spell(run, firstWide) {
  return Array.from(run, (c) => {
    const code = c.charCodeAt(0);
    const hex = code.toString(16);
    return shortEscapes.get(c) ?? (code < firstWide ? `\\x${hex.padStart(2, "0")}` : `\\u${hex.padStart(4, "0")}`);
  }).join("");
}

/**
 * @param {string} text
 * @param {boolean} [binary] each character stands for a byte
 * @returns {(Node | string)[]} the text, with what would not print spelt out and set apart
 */
export function visible(text, binary = false) {
  return text.split(binary ? notASCII : controls).map((run, i) => {
    if (i % 2 === 0) return run;
    return el(run.endsWith("\n") ? "span.escape.newline" : "span.escape", spell(run, binary ? 0x100 : 0x80));
  });
}

/**
 * @param {string} text a name, or a message that may quote a name
 * @returns {HTMLElement} text whose direction does not affect its neighbours
 */
export const isolated = (text) => el("bdi", ...(text === "" ? [el("span.escape", "(empty)")] : visible(text)));

/**
 * @param {string} text
 * @returns {string} what {@link isolated} shows, for titles and tooltips
 */
export const plain = (text) => isolated(text).textContent ?? "";
