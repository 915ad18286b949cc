// A plain relay on `ws`, as a baseline: it parses each state, stamps its sender and serialises it once.
import { WebSocketServer } from "ws";

const zones = new Map();
let lastId = 0;

const server = new WebSocketServer({ host: "127.0.0.1", port: 0, maxPayload: 65536 }, () =>
  console.log(`listening addr=127.0.0.1:${server.address().port}`),
);

server.on("connection", (socket) => {
  const id = String(++lastId);
  let code = null;

  function enter(newCode) {
    code = newCode;
    zones.get(code).add(socket);
    socket.send(JSON.stringify({ zoneJoined: { code } }));
  }

  socket.on("message", (data) => {
    const frame = JSON.parse(data);
    if (frame.pilotState && code) {
      frame.fromId = id;
      const text = Buffer.from(JSON.stringify(frame));
      for (const other of zones.get(code)) {
        if (other !== socket) other.send(text, { binary: false });
      }
    } else if (frame.hello) {
      socket.send(JSON.stringify({ welcome: { yourId: id } }));
    } else if (frame.createZone) {
      zones.set(id, new Set());
      enter(id);
    } else if (zones.has(frame.joinZone?.code)) {
      enter(frame.joinZone.code);
    }
  });

  socket.on("error", () => socket.terminate());
  socket.on("close", () => {
    const zone = zones.get(code);
    if (zone?.delete(socket) && zone.size === 0) zones.delete(code);
  });
});
