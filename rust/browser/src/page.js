// The browser's half of bridge.rs. It is evaluated inside the engine's module, which has `wasmMemory`, `wasmTable` and
// `addFunction`. It takes the address of our `receive`, and gives that of the function which runs the operations.
(receiveAddress => {
  const [OPENED, TEXT, BINARY, CLOSED, FAILED, TIMEOUT, VISIBILITY, FRAGMENT, COPIED] = Array(9).keys();
  const STORAGE_KEY = "deltaplan_net";
  const STORAGE_FORMAT = 1;
  const GATHER_TIMEOUT_MS = 950;
  // Packets are dropped while this much waits for the channel's congestion control, because they would arrive stale.
  const MAX_CHANNEL_BYTES = 64 * 1024;

  const receive = wasmTable.get(receiveAddress);
  const [encoder, decoder, noBytes] = [new TextEncoder(), new TextDecoder(), new Uint8Array()];
  // Each open object by its id. All have `close`.
  const objects = new Map();
  const pageWatchers = new Set();
  let [left, isStopped, worker] = [noBytes, false, null];

  function leave(data) {
    left = typeof data == "string" ? encoder.encode(data) : data;
    return left.length;
  }

  function emit(id, kind, number = 0, data = noBytes) {
    if (!objects.has(id)) return;
    try {
      receive(id, kind, number, leave(data));
    } catch (error) {
      // The library has aborted, so the others should hear at once that this game is gone.
      stop();
      throw error;
    }
  }

  function close(id, code) {
    const object = objects.get(id);
    objects.delete(id);
    object?.close(code);
  }

  function stop() {
    isStopped = true;
    [...objects.keys()].forEach(id => close(id));
    worker?.terminate();
  }

  const tellWatchers = (...event) => [...pageWatchers].forEach(id => emit(id, ...event));
  document.addEventListener("visibilitychange", () => tellWatchers(VISIBILITY, document.hidden));
  addEventListener("hashchange", () => tellWatchers(FRAGMENT));

  // A page may be denied its storage, and then forgets everything when it is reloaded.
  const newTab = () => ({format: STORAGE_FORMAT, id: crypto.getRandomValues(new Uint32Array(4)).join("-"), values: {}});
  let tab = newTab();
  try {
    const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    if (stored?.format == STORAGE_FORMAT) tab = stored;
  } catch {}

  function store(key, value) {
    tab.values[key] = value || undefined;
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify(tab));
      return true;
    } catch {
      return false;
    }
  }

  // A duplicated tab starts with a copy of the storage. The original still holds the lock, which tells the two apart.
  const lockTab = () => new Promise(resolve => {
    const hold = lock => (resolve(lock != null), lock && new Promise(() => {}));
    (async () => navigator.locks.request(`${STORAGE_KEY}/${tab.id}`, {ifAvailable: true}, hold))().catch(() => resolve(true));
  });
  const tabIsKnown = lockTab().then(isOriginal => {
    if (isOriginal) return;
    tab = newTab();
    store("", "");
    tellWatchers(COPIED);
    return lockTab();
  });

  function openSocket(id, url) {
    let socket;
    const send = data => socket?.readyState == WebSocket.OPEN ? (data && socket.send(data), socket.bufferedAmount) : 0;
    objects.set(id, {send, close: code => socket?.close(code || undefined)});
    // Until then the game may hold the seat of another tab.
    tabIsKnown.then(() => {
      if (!objects.has(id)) return;
      socket = new WebSocket(url);
      socket.binaryType = "arraybuffer";
      socket.onopen = () => emit(id, OPENED);
      socket.onmessage = ({data}) => typeof data == "string" ? emit(id, TEXT, 0, data) : emit(id, BINARY, 0, new Uint8Array(data));
      socket.onclose = ({code}) => emit(id, CLOSED, code);
    }).catch(error => emit(id, FAILED, 0, error.message));
  }

  async function isRelayed(connection) {
    const stats = await connection.getStats();
    const selected = [...stats.values()].find(it => it.selectedCandidatePairId || it.selected);
    const pair = stats.get(selected?.selectedCandidatePairId) ?? selected;
    return [pair?.localCandidateId, pair?.remoteCandidateId].some(it => stats.get(it)?.candidateType == "relay");
  }

  // Gathering is complete only when every interface has timed out, so it ends with the last kind of candidate wanted.
  const gather = (connection, lastType) => new Promise(resolve => {
    connection.onicecandidate = ({candidate}) => (!candidate || candidate.type == lastType) && resolve();
    setTimeout(resolve, GATHER_TIMEOUT_MS);
  });

  function openChannel(id, {iceServers, offer, lastType}) {
    let connection, channel;
    const fail = error => emit(id, FAILED, 0, error.message ?? error);
    objects.set(id, {
      answer: sdp => connection.setRemoteDescription({type: "answer", sdp}).catch(fail),
      send: packet => channel?.readyState == "open" && channel.bufferedAmount < MAX_CHANNEL_BYTES && channel.send(packet),
      close: () => connection?.close(),
    });
    (async () => {
      connection = new RTCPeerConnection({iceServers});
      connection.onconnectionstatechange = () => connection.connectionState == "failed" && fail("ICE or DTLS has failed");
      channel = connection.createDataChannel("", {negotiated: true, id: 0, ordered: false, maxRetransmits: 0});
      channel.binaryType = "arraybuffer";
      channel.onclose = () => fail("the other end has closed the path");
      channel.onopen = () => isRelayed(connection).then(isTurn => {
        channel.onmessage = ({data}) => typeof data != "string" && emit(id, BINARY, 0, new Uint8Array(data));
        emit(id, OPENED, isTurn);
      }, fail);
      if (offer) await connection.setRemoteDescription({type: "offer", sdp: offer});
      await Promise.all([lastType && gather(connection, lastType), connection.setLocalDescription()]);
      emit(id, TEXT, 0, connection.localDescription.sdp);
    })().catch(fail);
  }

  // A hidden page's own timers fire as rarely as once a minute, and a worker's stay on time.
  function startWorker() {
    const source = "onmessage = ({data}) => setTimeout(() => postMessage(data), data.ms)";
    const started = new Worker(URL.createObjectURL(new Blob([source], {type: "text/javascript"})));
    started.onmessage = ({data}) => fire(data.id, data.timeout);
    return started;
  }

  function fire(id, timeout) {
    if (objects.get(id)?.timeout != timeout) return;
    close(id);
    objects.set(id, {close() {}});
    emit(id, TIMEOUT);
  }

  function setTimer(id, ms) {
    close(id);
    const timeout = setTimeout(() => fire(id, timeout), ms);
    objects.set(id, {timeout, close: () => clearTimeout(timeout)});
    if (document.hidden) (worker ??= startWorker()).postMessage({id, timeout, ms});
  }

  function watchPage(id) {
    pageWatchers.add(id);
    objects.set(id, {close: () => pageWatchers.delete(id)});
  }

  // With threads the memory is shared, and the browser's interfaces take only a copy of it.
  const text = bytes => decoder.decode(bytes.slice());
  const operations = [
    (id, number, bytes) => bytes.set(left),
    close,
    stop,
    (id, number, bytes) => openSocket(id, text(bytes)),
    (id, number, bytes) => objects.get(id).send(text(bytes)),
    (id, number, bytes) => objects.get(id).send(bytes.slice()),
    (id, number, bytes) => openChannel(id, JSON.parse(text(bytes))),
    (id, number, bytes) => objects.get(id).answer(text(bytes)),
    (id, number, bytes) => objects.get(id).send(bytes.slice()),
    setTimer,
    watchPage,
    () => document.hidden,
    () => leave(location.href),
    () => history.replaceState(history.state, "", location.href.split("#")[0]),
    (id, number, bytes) => leave(tab.values[text(bytes)] ?? ""),
    (id, number, bytes) => store(...JSON.parse(text(bytes))),
  ];

  // No exception may pass through the engine's frames. What fails here is lost, as it could be on any link.
  return addFunction((operation, id, number, address, length) => {
    try {
      const bytes = new Uint8Array(wasmMemory.buffer, address >>> 0, length);
      return isStopped ? 0 : +operations[operation](id, number, bytes) || 0;
    } catch (error) {
      console.warn("deltaplan_net:", error);
      return 0;
    }
  }, "iiiiii");
})
