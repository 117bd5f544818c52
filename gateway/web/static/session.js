// What a tab remembers. There are no cookies, so a browser sends nothing of this on its own.

/** @returns {string | null} */
export const token = () => sessionStorage.getItem("token");

/** @param {string} token */
export function signIn(token) {
  sessionStorage.clear();
  sessionStorage.setItem("token", token.trim());
}

export const signOut = () => sessionStorage.clear();

/** @returns {string[]} the chronicles last opened, for a token that may not list them */
export const opened = () => JSON.parse(sessionStorage.getItem("opened") ?? "[]");

/** @param {string} chronicle */
export function noteOpened(chronicle) {
  sessionStorage.setItem("opened", JSON.stringify([...new Set([chronicle, ...opened()])].slice(0, 50)));
}
