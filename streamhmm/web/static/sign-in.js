// Asking for the token, which stays in this tab and out of every URL.

import { rememberToken } from "./api.js";
import { h } from "./dom.js";

let asked = false;

export function signIn(container) {
  return new Promise((resolve) => {
    const input = h("input", { type: "password", autocomplete: "current-password", required: true, "aria-label": "Token" });
    const onsubmit = (event) => {
      event.preventDefault();
      rememberToken(input.value.trim());
      resolve();
    };
    container.replaceChildren(h("form.card.sign-in", { onsubmit },
      h("h1", "This worker needs its token"),
      h("p.muted", "It is the ", h("code", "http_token"), " of its configuration."),
      asked && h("p.wrong", { role: "alert" }, "That was not the token."),
      h("input", { hidden: true, autocomplete: "username", value: "streamhmm" }), // for password managers
      h("div.controls", input, h("button", "Open"))));
    asked = true;
    input.focus();
  });
}
