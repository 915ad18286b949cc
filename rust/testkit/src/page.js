// Runs ahead of a web export's own scripts, and gives its game what a process has: arguments, cues and an exit code.
(args) => {
  window.cues = {};
  // An uncaught error fails the test in any case, so nothing should wait for this game any longer.
  addEventListener("error", () => setTimeout(() => ((window.hasStarted = true), endLog("1"))));
  // The page calls this one function after it has made `engine`, and before it starts it.
  const hook = (Engine) => {
    const getMissingFeatures = Engine.getMissingFeatures;
    Engine.getMissingFeatures = (...given) => {
      const startGame = engine.startGame.bind(engine);
      const onExit = (code) => endLog(String(code));
      engine.startGame = (config) =>
        startGame({ ...config, args: [...GODOT_CONFIG.args, ...args], onExit }).finally(() => {
          window.hasStarted = true;
        });
      return getMissingFeatures(...given);
    };
  };
  Object.defineProperty(window, "Engine", { set: hook, configurable: true });
}
