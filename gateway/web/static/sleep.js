/**
 * @param {number} millis
 * @param {AbortSignal} signal ends the wait early
 * @returns {Promise<void>}
 */
export function sleep(millis, signal) {
  return new Promise((resolve) => {
    const timer = setTimeout(wake, signal.aborted ? 0 : millis);
    signal.addEventListener("abort", wake);
    function wake() {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    }
  });
}
