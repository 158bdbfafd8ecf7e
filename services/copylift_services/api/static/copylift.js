// copylift: shows each visitor their product copy, and records that they saw it.
(() => {
  "use strict";
  const queued = window.copylift || [];
  if (!Array.isArray(queued)) return; // included twice

  const tag = document.currentScript;
  const options = tag.dataset;
  const service = (options.url || tag.src.replace(/[^/]*(\?.*)?$/, "")).replace(/\/$/, "");
  const timeout = Number(options.timeout) || 800;
  const COOKIE = "copylift_visitor";
  const LINE_PX = 16;
  const GLANCE_MS = 250;
  const MOST_PRODUCTS = 200;
  const MOST_REWRITES = 50; // of one element, which another script keeps resetting

  const slots = new Map(); // by element
  let answers, seen, path; // of the present page
  let visitor = null;
  let undecided = false;
  let traits, watching;

  const randomId = () =>
    [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

  const readCookie = () => document.cookie.match(`(?:^|; )${COOKIE}=([\\w.-]{1,128})(?:;|$)`)?.[1] || null;

  function writeCookie(value, days) {
    const domain = options.cookieDomain ? `; Domain=${options.cookieDomain}` : "";
    const secure = location.protocol === "https:" ? "; Secure" : "";
    document.cookie = `${COOKIE}=${value}; Max-Age=${days * 86400}; Path=/; SameSite=Lax${domain}${secure}`;
  }

  // As plain text and with the key in the query, a request needs no preflight.
  const post = (endpoint, body, keepalive) =>
    fetch(`${service}/v1/${endpoint}?key=${encodeURIComponent(options.key)}`, {
      method: "POST",
      body: JSON.stringify(body),
      credentials: "omit",
      keepalive,
    });

  async function send(events, attempt = 0) {
    if (events[0]?.visitor_id !== visitor) return;
    const status = await post("events", events, true).then((reply) => reply.status, () => 503);
    if ((status === 429 || status >= 500) && attempt < 4) {
      setTimeout(send, (1 + Math.random()) * 500 * 2 ** attempt, events, attempt + 1);
    }
  }

  const event = (type, fields) => ({ traits, ...fields, type, event_id: randomId(), visitor_id: visitor });

  // Elements of one kind are asked for together, and a product's share one answer.
  function kindOf({ dataset }) {
    const field = dataset.copyliftField;
    return JSON.stringify(field ? { field, drawn: ["", "true"].includes(dataset.copyliftDrawn) } : {});
  }

  function ask(kind, products) {
    const page = answers;
    for (const product of products) page.set(kind + product, null);
    post("copy", { visitor_id: visitor, product_ids: products, traits, ...JSON.parse(kind) })
      .then((reply) => reply.json())
      .then((reply) => reply.copy || void console.warn("copylift:", reply.message))
      .catch(() => {})
      .then((copy) => {
        products.forEach((product, place) => page.set(kind + product, page.get(kind + product) || copy?.[place] || {}));
        update();
      });
  }

  function open(element, product, painted) {
    const { copyliftTicket: ticket, copyliftField: field = "description" } = element.dataset;
    const kind = kindOf(element);
    const slot = { element, product, field, kind, key: kind + product, ticket, rewrites: 0 };
    slots.set(element, slot);
    if (slot.ticket) return slot; // the shop's server has put the text there
    if ((field === "artwork") !== (element.tagName === "IMG")) {
      console.warn('copylift: data-copylift-field="artwork" and <img> go together');
      return slot;
    }
    const box = painted && element.getBoundingClientRect();
    if (box && box.width && box.top < innerHeight) return keepOwn(slot);
    // An animation ends by itself, whatever becomes of this script.
    slot.veil = element.animate({ opacity: [0, 0] }, timeout + GLANCE_MS);
    slot.deadline = performance.now() + timeout;
    setTimeout(() => slot.veil && keepOwn(slot), timeout);
    return slot;
  }

  // The visitor may be reading the shop's own text now, so no later answer changes it on this page.
  function keepOwn(slot) {
    unveil(slot);
    answers.set(slot.key, {});
    return slot;
  }

  function unveil(slot) {
    slot.veil?.cancel();
    slot.veil = null;
  }

  const withSources = (image) => [image, ...(image.closest("picture")?.querySelectorAll("source") || [])];

  const showsOurs = ({ field, element, ours }) =>
    field === "artwork"
      ? element.getAttribute("src") === ours && !withSources(element).some((node) => node.srcset)
      : ours?.parentNode === element;

  function close(slot) {
    unveil(slot);
    if (showsOurs(slot)) slot.restore();
    slots.delete(slot.element);
  }

  function draw(slot) {
    const { element } = slot;
    const own = [[element, "src"], ...withSources(element).map((node) => [node, "srcset"])];
    // Another script may have set just one of them again.
    const values = (slot.values = own.map(([node, name], at) => {
      const value = node.getAttribute(name);
      return value === null || value === slot.ours ? slot.values?.[at] ?? null : value;
    }));
    // The shop's image would stay until ours arrives. Opacity would delay the impression in one arm only.
    const blank = element.animate({ objectPosition: ["-9999px", "-9999px"] }, 10 * timeout);
    slot.restore = () => {
      blank.cancel();
      own.forEach(([node, name], at) => (values[at] === null ? node.removeAttribute(name) : node.setAttribute(name, values[at])));
    };
    // A full-sized file in a small tile would lose to the shop's thumbnail by its weight alone.
    const pixels = (Math.max(element.offsetWidth, element.offsetHeight) || innerWidth) * devicePixelRatio;
    const size = [160, 320, 640, 1280].find((side) => side >= pixels);
    own.forEach(([node, name]) => node.removeAttribute(name));
    element.src = slot.ours ||= service + slot.text + (size ? `?size=${size}` : "");
    element.addEventListener("load", () => blank.cancel(), { once: true });
    // The visitor stays in their arm, or the arms would differ by who has a bad connection.
    element.addEventListener("error", () => showsOurs(slot) && ((slot.text = null), slot.restore()), { once: true });
  }

  function write(slot) {
    const { element } = slot;
    if (slot.field === "artwork") return draw(slot);
    const blocks = slot.field === "description" && /^(DIV|SECTION|ARTICLE|ASIDE|MAIN|LI|DD|TD)$|-/.test(element.tagName);
    const nodes = slot.text.split("\n").flatMap((line, place) => {
      const node = document.createElement(blocks ? "p" : "span");
      node.textContent = line;
      return blocks || !place ? node : [document.createElement("br"), node];
    });
    const own = [...element.childNodes];
    slot.restore = () => element.replaceChildren(...own);
    slot.ours = nodes[0];
    element.replaceChildren(...nodes);
  }

  // While the page streams in, the rest of the shop's text would land after ours.
  const isParsed = (node) => document.readyState !== "loading" || (node && (node.nextSibling || isParsed(node.parentNode)));

  function settle(slot) {
    const answer = answers.get(slot.key);
    if (slot.veil && answer && isParsed(slot.element)) {
      if (performance.now() > slot.deadline) return keepOwn(slot);
      slot.ticket = answer.ticket;
      slot.text = answer.replace && (answer.image || answer.text);
      unveil(slot);
    }
    if (slot.text && !showsOurs(slot) && slot.rewrites++ < MOST_REWRITES) write(slot);
  }

  function update(painted) {
    if (path !== location.pathname) [path, answers, seen] = [location.pathname, new Map(), new Set()];
    for (const slot of slots.values()) {
      const { copylift, copyliftTicket = slot.ticket } = slot.element.dataset;
      const same = slot.element.isConnected && copylift === slot.product && copyliftTicket === slot.ticket;
      if (!same || kindOf(slot.element) !== slot.kind || !(visitor || undecided)) close(slot);
    }
    if (!visitor && !undecided) return;
    const wanted = {};
    for (const element of document.querySelectorAll("[data-copylift]:not([data-copylift=''])")) {
      const slot = slots.get(element) || open(element, element.dataset.copylift, painted);
      if (visitor && slot.veil && !answers.has(slot.key)) (wanted[slot.kind] ||= new Set()).add(slot.product);
      settle(slot);
    }
    for (const kind in wanted) {
      for (const products = [...wanted[kind]]; products.length; ) ask(kind, products.splice(0, MOST_PRODUCTS));
    }
    for (const field of document.querySelectorAll("input[data-copylift-visitor]")) field.value = visitor || "";
    watching ||= setTimeout(glance, 0);
  }

  const typeOf = (slot) =>
    slot.field !== "description" || slot.element.dataset.copyliftEvent === "impression" ? "impression" : "view";
  const sighting = (slot) => typeOf(slot) + slot.key;
  const isSeen = (slot) => (slot.seen ||= seen.has(sighting(slot)));

  // One line is enough, since a share of the text would favour the arm whose texts are shorter.
  const observer = new IntersectionObserver((entries) => {
    const events = [];
    for (const { target, isIntersecting, intersectionRect: part, boundingClientRect: whole } of entries) {
      const slot = slots.get(target);
      if (!slot || slot.veil) continue;
      const inSight =
        isIntersecting &&
        !document.hidden &&
        target.checkVisibility?.({ checkOpacity: true, checkVisibilityCSS: true }) !== false &&
        ["width", "height"].every((side) => part[side] >= Math.min(whole[side], LINE_PX) - 1);
      slot.glances = inSight ? (slot.glances || 0) + 1 : 0;
      if (slot.glances > 1 && !isSeen(slot)) {
        seen.add(sighting(slot));
        slot.seen = true;
        const ticket = !slot.text || showsOurs(slot) ? slot.ticket : null;
        events.push(event(typeOf(slot), { product_id: slot.product, ticket }));
      }
    }
    while (events.length) send(events.splice(0, 50));
  });

  // Observing anew gives a fresh look, also after changes that no observer reports, such as of opacity.
  function glance() {
    observer.disconnect();
    const unseen = [...slots.values()].filter((slot) => visitor && !isSeen(slot));
    for (const slot of unseen) observer.observe(slot.element);
    watching = unseen.length && setTimeout(glance, GLANCE_MS);
  }

  function tellCart() {
    if (!options.cart) return;
    const body = JSON.stringify({ attributes: { [`__${COOKIE}`]: visitor || "" } });
    const headers = { "Content-Type": "application/json" };
    fetch(options.cart, { method: "POST", headers, body, keepalive: true }).catch(() => {});
  }

  const refresh = () => update(performance.getEntriesByType("paint").length > 0);

  function consent(granted) {
    const stored = readCookie();
    const before = visitor;
    undecided = false;
    if (granted === true) writeCookie(stored || randomId(), 365);
    else if (stored) writeCookie("", 0);
    // Where cookies are blocked, every page would bring a new visitor.
    visitor = granted === true ? readCookie() : null;
    if (visitor !== before) {
      path = null;
      if (before) [...slots.values()].forEach(close);
    }
    if (visitor !== before || (stored && !visitor)) tellCart();
    if (!visitor) document.querySelectorAll("input[data-copylift-visitor]").forEach((field) => (field.value = ""));
    refresh();
  }

  const api = (window.copylift = {
    consent,
    visitor: () => visitor,
    track: (type, fields) => void (visitor && send([event(type, fields)])),
    push: (call) => call(api),
  });

  try {
    traits = JSON.parse(options.traits || "{}");
  } catch {
    console.warn("copylift: data-traits is not JSON");
  }
  new MutationObserver(() => update()).observe(document, {
    childList: true,
    subtree: true,
    attributeFilter: ["data-copylift", "data-copylift-ticket", "data-copylift-field", "data-copylift-drawn", "src", "srcset"],
  });
  document.addEventListener("readystatechange", () => update());
  // A page that comes back from the browser's cache may have missed a withdrawal of consent.
  addEventListener("pageshow", () => visitor && !readCookie() && consent(false));

  // The cookie exists only with consent, so it is also the memory of it.
  if (options.consent === "denied") consent(false);
  else if (options.consent === "granted" || readCookie()) consent(true);
  else if (options.consent === "pending") {
    undecided = true;
    setTimeout(() => undecided && ((undecided = false), update()), timeout);
    refresh();
  }
  queued.forEach(api.push);
})();
