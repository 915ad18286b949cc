// All text goes into the page as text nodes, so nothing that a player has typed is ever read as markup.

const REFRESH_MS = 2000;
const MAX_ROWS = 200;

const $ = (selector) => document.querySelector(selector);
let latest = null;

function element(tag, children = [], className = "") {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...[children].flat().filter((child) => child != null));
  return node;
}

function button(label, onclick) {
  return Object.assign(element("button", label, "quiet"), { onclick });
}

function notify(text, isBad = false) {
  $("#notice").replaceChildren(element("span", text, isBad ? "bad" : ""));
}

async function request(path, method = "GET") {
  // A header is bytes, and the server compares those of UTF-8.
  const secret = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem("secret")));
  const response = await fetch(path, { method, headers: { Authorization: `Bearer ${secret}` } });
  if (response.status === 401) {
    sessionStorage.removeItem("secret");
    throw new Error("That is not the admin secret.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

// `path` is called once the operator has agreed.
function ask(question, verb, path, isBan = false) {
  const dialog = $("dialog");
  $("#question").replaceChildren(...question);
  $("#confirm").textContent = verb;
  $("#ban-fields").hidden = !isBan;
  dialog.returnValue = "";
  dialog.onclose = async () => {
    if (!dialog.returnValue) return;
    try {
      await request(`/v1/admin/${path()}`, "POST");
      await refresh();
      notify("Done.");
    } catch (error) {
      notify(error.message, true);
    }
  };
  dialog.showModal();
}

function askToBan(playerId, name) {
  $("#player-id").value = playerId;
  $("#reason").value = $("#duration").value = "";
  const query = () => ({ player_id: $("#player-id").value, reason: $("#reason").value, duration: $("#duration").value });
  const question = ["Ban ", element("bdi", name), "? They are out at once, and lose any match that they are in."];
  ask(question, "Ban", () => `ban?${new URLSearchParams(query())}`, true);
}

function player({ player_id, name }, note) {
  const ban = player_id ? button("Ban", () => askToBan(player_id, name)) : null;
  const facts = element("small", [note, player_id].filter(Boolean).join(" · "));
  return element("div", [element("bdi", name), facts, ban], "player");
}

const seconds = (value) => `${Math.round(value)} s`;
const time = (value) => new Date(value).toLocaleString();
const warning = (text) => element("span", text, "bad");
const rulesOf = (row) => `${row.rules} ${row.version}`;

function placing({ place, rating_change, presence }) {
  const change = rating_change == null ? "" : `${rating_change < 0 ? "" : "+"}${rating_change}`;
  return [place && `place ${place}`, change, presence !== "present" && presence].filter(Boolean).join(", ");
}

function endButton({ match_id }) {
  const question = [`End the match ${match_id}? It is aborted, and changes no rating.`];
  return match_id ? button("End", () => ask(question, "End it", () => `matches/${match_id}/end`)) : null;
}

function voidButton({ match_id, is_ranked, is_void }) {
  const question = [`Void the result ${match_id}? Its wins, scores and changes of rating are taken back for good.`];
  if (is_void) return warning("void");
  return is_ranked ? button("Void", () => ask(question, "Void it", () => `matches/${match_id}/void`)) : null;
}

function liftButton({ player_id }) {
  const path = () => `unban?${new URLSearchParams({ player_id })}`;
  return button("Lift", () => ask(["Lift the ban of ", element("bdi", player_id), "?"], "Lift it", path));
}

function serverLink({ address, is_this }) {
  return is_this ? `${address} (this one)` : Object.assign(element("a", address), { href: `http://${address}/admin` });
}

// By section: each column's title, and what makes its cell of a row.
const TABLES = {
  servers: {
    Address: serverLink,
    Zones: (it) => it.zones,
    Pilots: (it) => it.pilots,
    Capacity: (it) => it.capacity,
    State: (it) => (it.silent_s > 2.5 ? warning("silent") : it.is_draining ? "draining" : "active"),
    Queues: (it) => (it.has_queues ? "there" : ""),
  },
  matches: {
    Match: (it) => it.match_id.slice(0, 8),
    Zone: (it) => it.code,
    Rules: (it) => rulesOf(it) + (it.is_rated ? ", rated" : ""),
    State: (it) => (it.state === "waiting" ? warning("waiting") : it.state),
    Players: (it) => it.players.map((one) => player(one, one.presence !== "present" && one.presence)),
    Worker: (it) => it.worker,
    Tick: (it) => it.tick,
    Unchanged: (it) => seconds(it.idle_s),
    Memory: (it) => `${Math.ceil(it.memory_bytes / 1024)} KiB`,
    "": endButton,
  },
  queues: {
    Rules: rulesOf,
    Mode: (it) => it.mode,
    Rated: (it) => (it.is_rated ? "yes" : "no"),
    Waiting: (it) => it.players,
    "Longest wait": (it) => seconds(it.longest_wait_s),
  },
  workers: {
    Worker: (it) => it.id,
    Matches: (it) => `${it.matches} of ${it.capacity}`,
    State: (it) => (it.is_draining ? "draining" : it.limit ? warning(`overloaded, takes ${it.limit}`) : "active"),
    Rules: (it) => Object.entries(it.rules).map((pair) => pair.join(" ")).join(", "),
  },
  zones: {
    Code: (it) => it.code,
    "Game version": (it) => element("bdi", it.version),
    Opened: (it) => time(it.created_at),
    Pilots: (it) => it.members.map((one) => player(one, one.away ? "away" : one.id === it.leader && "leader")),
  },
  results: {
    Match: (it) => it.match_id.slice(0, 8),
    Ended: (it) => time(it.ended_at),
    Rules: (it) => rulesOf(it) + (it.ladder ? ", rated" : it.is_ranked ? ", ranked" : ""),
    Outcome: (it) => [it.result.outcome, it.result.reason].filter(Boolean).join(": "),
    Players: (it) => it.players.map((one) => player(one, placing(one))),
    "": voidButton,
  },
  bans: {
    Player: (it) => element("bdi", it.player_id),
    Reason: (it) => it.reason,
    Until: (it) => (it.ends_at ? time(it.ends_at) : "for good"),
    "": liftButton,
  },
};

function showTable(name, rows) {
  const wanted = $("#filter").value.trim().toLowerCase();
  const found = (rows ?? []).filter((row) => JSON.stringify(row).toLowerCase().includes(wanted));
  const head = element("tr", Object.keys(TABLES[name]).map((title) => element("th", title)));
  const cells = (row) => Object.values(TABLES[name]).map((cell) => element("td", cell(row)));
  const body = found.slice(0, MAX_ROWS).map((row) => element("tr", cells(row)));
  const none = rows ? "None." : "The database doesn't answer.";
  const rest = found.length > MAX_ROWS ? `And ${found.length - MAX_ROWS} more.` : null;
  const caption = found.length ? rest : none;
  $(`#${name}`).hidden = rows === undefined || (name === "servers" && !rows.length);
  $(`#${name} table`).replaceChildren(...(caption ? [element("caption", caption)] : []), ...(found.length ? [head] : []), ...body);
}

function show() {
  const { database, queues, matches, workers } = latest;
  const figures = [["zones", latest.zone_count], ["pilots", latest.pilot_count]];
  if (database) {
    const isTroubled = database.is_down || database.set_aside_jobs > 0 || !latest.results;
    const health = `${database.lag_s.toFixed(1)} s behind, ${database.set_aside_jobs} jobs refused`;
    figures.push(
      ["matches", matches.length],
      ["in the queues", queues.reduce((sum, queue) => sum + queue.players, 0)],
      ["workers", workers.length, !workers.length],
      [`database: ${health}`, database.is_down ? "down" : isTroubled ? "failing" : "up", isTroubled],
    );
  }
  const figure = ([label, value, isBad]) => element("li", [element("b", value), label], isBad ? "bad" : "");
  $("#summary").replaceChildren(...figures.map(figure));
  Object.keys(TABLES).forEach((name) => showTable(name, latest[name]));
}

let hasFailed = false;

async function refresh() {
  if (sessionStorage.getItem("secret")) {
    try {
      const overview = await request("/v1/admin/overview");
      latest = { ...(await request("/v1/status")), ...overview };
      // New rows would end a selection that the operator is about to copy.
      if (getSelection().isCollapsed) show();
      if (hasFailed) notify("");
      hasFailed = false;
    } catch (error) {
      hasFailed = true;
      notify(error instanceof TypeError ? "The server doesn't answer." : error.message, true);
    }
  }
  const hasSecret = sessionStorage.getItem("secret") !== null;
  $("#login").hidden = hasSecret;
  $("main").hidden = $("#filter").hidden = !hasSecret || !latest;
}

$("#login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("secret", $("#secret").value.trim());
  $("#secret").value = "";
  refresh();
};
$("#filter").oninput = show;
$("#bans h2").append(button("Ban by id", () => askToBan("", "a player")));
for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
