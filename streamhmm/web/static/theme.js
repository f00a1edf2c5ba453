// Light and dark, and the colours of states.

import { h } from "./dom.js";

const STATE_COLOURS = 7;
const ORDERED_STATES = ["off", "very low", "low", "normal", "on", "high", "very high"];
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** States that are named for their level run from cold to hot. Others take the colour of their place. */
export const stateVariable = (index, name) =>
  (ORDERED_STATES.includes(name) ? `--level-${name.replace(" ", "-")}` : `--state-${index % STATE_COLOURS}`);

/** A canvas cannot use CSS variables, so charts look them up. */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** It follows the system until pressed. */
export function themeButton() {
  const button = h("button", { onclick: () => choose(other()) });
  const other = () => (document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  const system = () => (systemIsDark.matches ? "dark" : "light");

  function apply(theme) {
    document.documentElement.dataset.theme = theme;
    button.textContent = theme === "dark" ? "Light" : "Dark";
    button.ariaLabel = `Switch to the ${other()} theme`;
    dispatchEvent(new Event("themechange"));
  }

  function choose(theme) {
    apply(theme);
    if (theme === system()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", theme);
  }

  systemIsDark.addEventListener("change", () => apply(localStorage.getItem("theme") ?? system()));
  apply(localStorage.getItem("theme") ?? system());
  return button;
}
