import { h } from "../dom.js";
import { note } from "../widgets.js";

export const signInPage = (/** @type {boolean} */ refused) =>
  h("form.card.sign-in", { name: "token" },
    h("h1.brand", {}, h("img", { src: "dashboard/static/icon.svg", alt: "" }), "Allot"),
    h("label", {}, "This cluster needs a token",
      // A header can carry nothing else.
      h("input", { type: "password", name: "token", required: true, pattern: "[ -~]+", autocomplete: "off" })),
    refused && h("p.refusal", { role: "alert" }, "That token is not known."),
    h("button.primary", {}, "Sign in"),
    note("A reader’s token is enough. It is kept only in this tab."));
