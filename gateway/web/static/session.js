// What a tab remembers. There are no cookies, so a browser sends nothing of this on its own.

/** @returns {string | null} */
export const token = () => sessionStorage.getItem("token");

/** @param {string} token */
export function signIn(token) {
  sessionStorage.clear();
  sessionStorage.setItem("token", token.trim());
}

export const signOut = () => sessionStorage.clear();
