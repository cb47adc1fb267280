// The page's one script. Every view can be read without it, and every form can be sent.

const POLL_MS = 1500;
/** A button that has just come under the pointer takes no click for this long. */
const ARMING_MS = 600;

/**
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
function all(parent, selector, type) {
  return [...parent.querySelectorAll(selector)].flatMap((found) => (found instanceof type ? [found] : []));
}

/** @param {ParentNode} parent */
function showLocalTimes(parent) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of all(parent, "time", HTMLTimeElement)) {
    const date = new Date(time.dateTime);
    if (Number.isNaN(date.getTime())) continue;
    time.title = time.dateTime;
    time.textContent = format.format(date);
  }
}

/** @param {ParentNode} parent */
function armSlowly(parent) {
  for (const button of all(parent, "button.main", HTMLButtonElement)) {
    button.disabled = true;
    setTimeout(() => (button.disabled = button.closest(".ended") !== null), ARMING_MS);
  }
}

/** @param {string} address */
async function load(address) {
  const page = new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
  showLocalTimes(page);
  return page;
}

/** @param {Element} element */
function reveal(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) {
    fold.open = true;
  }
}

// Forms

/**
 * Says how a form came out, next to it.
 * @param {Element} place
 * @param {string} text
 * @param {string} tone
 */
function tell(place, text, tone) {
  place.querySelector(":scope > .outcome")?.remove();
  const outcome = Object.assign(document.createElement("p"), { className: `outcome ${tone}`, textContent: text });
  outcome.role = "alert";
  place.append(outcome);
}

/**
 * A card stays where it is, so that no other button moves under the pointer.
 * @param {HTMLElement} card
 * @param {string} text
 * @param {string} tone
 */
function endCard(card, text, tone) {
  delete card.dataset.key;
  card.classList.add("ended");
  for (const button of all(card, "button", HTMLButtonElement)) button.disabled = true;
  tell(card.querySelector(".answer") ?? card, text, tone);
}

/** @param {SubmitEvent} event */
async function send(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  const card = form.closest(".request");
  const place = card ?? form;
  if (place.ariaBusy === "true" || place.classList.contains("ended")) return;

  place.ariaBusy = "true";
  const body = new URLSearchParams();
  for (const [name, value] of new FormData(form, event.submitter)) body.append(name, String(value));
  try {
    const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "application/json" } });
    /** @type {{ message: string, location: string }} */
    const reply = await response.json();
    if (card instanceof HTMLElement) {
      endCard(card, reply.message, response.ok ? "good" : "bad");
    } else if (!response.ok) {
      tell(form, reply.message, "bad");
    } else if (form.id === "review") {
      sessionStorage.removeItem(draftsKey());
      location.assign(reply.location);
      return;
    } else if (document.getElementById("lines")) {
      // A reload would put other content under the review, and drop what is typed elsewhere.
      form.classList.add("ended");
      for (const button of all(form, "button", HTMLButtonElement)) button.disabled = true;
      tell(form, reply.message, "good");
    } else {
      location.reload();
      return;
    }
  } catch {
    tell(form, "The server did not answer. Is `git anchors serve` still running?", "bad");
  }
  place.ariaBusy = "false";
}

// Requests

/** @typedef {{ keys: string[], titles: string[], problems: string[] }} Waiting */

/** @param {Waiting} waiting */
async function updateCards(waiting) {
  const section = document.getElementById("requests");
  if (!section) return;
  const fresh = await load(location.href);
  const cards = all(section, ".request[data-key]", HTMLElement);
  for (const card of cards) {
    if (card.dataset.key && !waiting.keys.includes(card.dataset.key) && card.ariaBusy !== "true") {
      endCard(card, "This waits no longer: it was answered elsewhere or withdrawn, or its content has changed.", "dim");
    }
  }
  for (const card of all(fresh, ".request", HTMLElement)) {
    if (cards.some((known) => known.dataset.key === card.dataset.key)) continue;
    section.querySelector(":scope > .empty")?.remove();
    section.append(card);
    armSlowly(card);
  }
  if (waiting.problems.length > 0) section.querySelector(":scope > .empty")?.remove();
  for (const id of ["problems", "report"]) {
    const old = document.getElementById(id);
    const current = fresh.getElementById(id);
    if (old && current && !old.contains(document.activeElement)) old.replaceWith(current);
  }
}

/** @param {string} address */
async function watchRequests(address) {
  const title = document.title;
  const news = document.getElementById("news");
  // There it floats above the buttons, wherever they are.
  if (news) document.querySelector(".bar")?.append(news);
  let known = "";
  for (;;) {
    let text = "";
    try {
      const json = await (await fetch(address)).text();
      /** @type {Waiting} */
      const waiting = JSON.parse(json);
      document.title = waiting.titles.length > 0 ? `(${waiting.titles.length}) ${title}` : title;
      const shown = all(document, ".request[data-key]", HTMLElement).map((card) => card.dataset.key);
      if (known ? json !== known : waiting.keys.join() !== shown.join()) await updateCards(waiting);
      known = json;
      if (!document.getElementById("requests")) {
        text = waiting.titles.length > 0 ? `Waiting for you: ${waiting.titles.join(", ")}` : (waiting.problems[0] ?? "");
      }
    } catch {
      text = "The server does not answer. Start `git anchors serve`, and open its new address.";
    }
    if (news?.firstElementChild && news.textContent !== text) {
      news.firstElementChild.textContent = text;
      news.hidden = text === "";
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

// Finding a file

/** @param {HTMLFormElement} form */
function offerFiles(form) {
  const [input] = all(form, "input[type=search]", HTMLInputElement);
  const [menu] = all(form, ".menu", HTMLElement);
  if (!input || !menu) return;

  // One search at a time, so that fast typing does not queue up on the server.
  let searching = Promise.resolve();
  let shownFor = "";
  const search = async () => {
    const text = input.value.trim();
    if (text !== "" && text !== shownFor) {
      const page = await load(`${form.action}&${new URLSearchParams({ text })}`);
      menu.replaceChildren(...(page.getElementById("found")?.children ?? []));
      shownFor = text;
    }
    menu.hidden = text === "";
  };
  input.addEventListener("input", () => (searching = searching.then(search, search)));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await searching;
    menu.querySelector("a")?.click();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Escape") menu.hidden = true;
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const stops = [input, ...all(menu, "a", HTMLAnchorElement)];
    const index = stops.findIndex((stop) => stop === document.activeElement);
    stops[index + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  });
  document.addEventListener("click", (event) => {
    if (event.target instanceof Node && !form.contains(event.target)) menu.hidden = true;
  });
}

// Reading a file

/** @type {HTMLElement | undefined} */
let cursor;

/** @param {HTMLElement | undefined} row */
function moveCursor(row) {
  if (!row) return;
  cursor?.classList.remove("cursor");
  cursor = row;
  row.classList.add("cursor");
  reveal(row);
  row.scrollIntoView({ block: "nearest" });
}

/** @param {Element | null | undefined} row */
function isChange(row) {
  return row?.matches(".added, .removed") ?? false;
}

/**
 * Moves to the next row in sight, or to the start of the next change.
 * @param {HTMLElement[]} rows
 * @param {1 | -1} step
 * @param {boolean} toChange
 */
function moveBy(rows, step, toChange) {
  for (let index = cursor ? rows.indexOf(cursor) + step : 0; index >= 0 && index < rows.length; index += step) {
    const row = rows[index];
    const fits = toChange ? isChange(row) && !isChange(rows[index - 1]) : !row?.closest("details:not([open])");
    if (!fits) continue;
    moveCursor(row);
    if (toChange) row?.scrollIntoView({ block: "center" });
    return;
  }
}

function draftsKey() {
  const [form] = all(document, "#review", HTMLFormElement);
  const query = new URL(form?.action ?? location.href).searchParams;
  return `drafts ${query.get("worktree")} ${query.get("gate")} ${query.get("path")}`;
}

/**
 * The field for a finding on that row. A removed line has none, so the next line of the file takes it.
 * @param {HTMLElement[]} rows
 * @param {HTMLElement} row
 */
function fieldFor(rows, row) {
  const line = rows.slice(rows.indexOf(row)).find((other) => other.id) ?? rows.findLast((other) => other.id);
  if (!line) return undefined;
  if (line.nextElementSibling instanceof HTMLTextAreaElement) return line.nextElementSibling;
  const field = Object.assign(document.createElement("textarea"), { name: `line-${line.id.slice(1)}`, rows: 3 });
  field.placeholder = field.ariaLabel = `A finding on line ${line.id.slice(1)}. Its first line is its title.`;
  field.setAttribute("form", "review");
  line.after(field);
  reveal(field);
  return field;
}

/**
 * What was typed outlasts a reload, and a review that was refused.
 * @param {HTMLFormElement} form
 * @param {HTMLElement[]} rows
 */
function keepDrafts(form, rows) {
  const fields = () => [...form.elements].flatMap((field) => (field instanceof HTMLTextAreaElement ? [field] : []));
  const [button] = all(form, "button.main", HTMLButtonElement);
  const [blob] = all(form, "[name=blob]", HTMLInputElement);
  const [general] = all(form, "textarea", HTMLTextAreaElement);
  if (!button || !blob || !general) return;
  /** @param {string} writtenOn */
  const save = (writtenOn) => {
    const drafts = fields().flatMap((field) => (field.value.trim() ? [[field.name, field.value]] : []));
    sessionStorage.setItem(draftsKey(), JSON.stringify({ blob: writtenOn, drafts }));
    button.textContent = ["Mark reviewed", "Record 1 finding"][drafts.length] ?? `Record ${drafts.length} findings`;
  };

  /** @type {{ blob: string, drafts: [string, string][] } | null} */
  const saved = JSON.parse(sessionStorage.getItem(draftsKey()) ?? "null");
  for (const [name, text] of saved?.drafts ?? []) {
    const row = document.getElementById(name.replace("line-", "L"));
    const field = (name.startsWith("line-") && row && fieldFor(rows, row)) || general;
    field.value = field.value ? `${field.value}\n${text}` : text;
  }
  if (saved && saved.drafts.length > 0 && saved.blob !== blob.value) {
    tell(form, "The file has changed since you wrote these findings. Check that each is on the right line.", "warn");
  }
  // The warning outlasts further reloads, until a finding is edited.
  save(saved && saved.drafts.length > 0 ? saved.blob : blob.value);
  document.addEventListener("input", (event) => event.target instanceof HTMLTextAreaElement && save(blob.value));
}

/** @param {HTMLElement} lines */
function prepareFile(lines) {
  const rows = all(lines, ".rows > div", HTMLElement);
  const [form] = all(document, "#review:has([name=blob])", HTMLFormElement);
  const addFinding = () => form && cursor && fieldFor(rows, cursor)?.focus();
  if (form) {
    lines.classList.add("reviewable");
    keepDrafts(form, rows);
    if (document.querySelector(".notice")) armSlowly(form);
  }

  lines.addEventListener("click", (event) => {
    if (!(event.target instanceof HTMLElement) || !event.target.matches(".rows > div > i")) return;
    moveCursor(event.target.parentElement ?? undefined);
    addFinding();
  });
  const folds = all(lines, ":scope > details", HTMLDetailsElement);
  for (const button of all(document, "#unfold", HTMLButtonElement)) {
    button.hidden = folds.length === 0;
    button.addEventListener("click", () => {
      const isOpen = folds.every((fold) => fold.open);
      for (const fold of folds) fold.open = !isOpen;
      button.textContent = isOpen ? "Whole file" : "Only changes";
    });
  }
  const linked = rows.find((row) => `#${row.id}` === location.hash);
  moveCursor(linked);
  linked?.scrollIntoView({ block: "center" });

  keys.set("j", () => moveBy(rows, 1, false)).set("k", () => moveBy(rows, -1, false));
  keys.set("]", () => moveBy(rows, 1, true)).set("[", () => moveBy(rows, -1, true));
  keys.set("c", () => {
    if (!cursor) moveBy(rows, 1, rows.some(isChange));
    addFinding();
  });
}

// Keys

/** @type {Map<string, () => void>} */
const keys = new Map([["/", () => all(document, "#find [type=search]", HTMLInputElement)[0]?.select()]]);

/** @param {KeyboardEvent} event */
function press(event) {
  const field = event.target;
  if (field instanceof HTMLTextAreaElement || field instanceof HTMLInputElement) {
    if (event.key === "Escape") field.blur();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) field.form?.requestSubmit();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const control = all(document, "a[data-key], button[data-key]", HTMLElement).find((one) => one.dataset.key === event.key);
  // A key that is held down must not review one file after another.
  const action = keys.get(event.key) ?? (control && !event.repeat ? () => control.click() : undefined);
  if (!action) return;
  event.preventDefault();
  action();
}

showLocalTimes(document);
if (document.body.dataset.waiting) {
  document.addEventListener("submit", send);
  document.addEventListener("keydown", press);
  all(document, "#find", HTMLFormElement).forEach(offerFiles);
  all(document, "#lines", HTMLElement).forEach(prepareFile);
  watchRequests(document.body.dataset.waiting);
} else {
  // An exported file does not hold everything that it names.
  for (const link of all(document, "a[href^='#']", HTMLAnchorElement)) {
    const target = document.getElementById(link.hash.slice(1));
    if (target) link.addEventListener("click", () => reveal(target));
    else link.removeAttribute("href");
  }
}
