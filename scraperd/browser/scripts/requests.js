// Notes what only the page can tell about its requests: how many are open, which responses no script waits for, and
// which WebSockets it wanted.

const MAX_NOTED_FETCHES = 1000;
const MAX_NOTED_SOCKETS = 10;

// A promise that notes whether a script waits for its value. One that only catches its failure does not.
class WatchedPromise extends Promise {
  static [Symbol.species] = Promise;
  #record = {};
  static of(promise, record) {
    const watched = new WatchedPromise((resolve, reject) => promise.then(resolve, reject));
    watched.#record = record;
    return watched;
  }
  then(onValue, onError) {
    const next = super.then(onValue, onError);
    if (!onValue) return WatchedPromise.of(next, this.#record);
    this.#record.isRead = true;
    return next;
  }
}

// Open requests are counted here too: on a busy machine, a request or its response can take seconds to cross the browser.
let openFetches = 0;
const onFetchEnd = () => openFetches--;
const fetches = [];
const { fetch: plainFetch } = window;
window.fetch = (...args) => {
  const response = plainFetch(...args);
  openFetches++;
  response.then(onFetchEnd, onFetchEnd);
  const [target, options] = args;
  const record = { target: target?.url ?? target, base: document.baseURI, isRead: false };
  if (fetches.length < MAX_NOTED_FETCHES) fetches.push(record);
  return options?.mode === "no-cors" ? response : WatchedPromise.of(response, record);
};

const { send } = XMLHttpRequest.prototype;
const openXhrs = new Set();
XMLHttpRequest.prototype.send = function (body) {
  openXhrs.add(this);
  return send.call(this, body);
};

// A WebSocket finds no network, and is never intercepted.
const socketUrls = [];
window.WebSocket = new Proxy(WebSocket, {
  construct(...args) {
    const socket = Reflect.construct(...args);
    if (socketUrls.length < MAX_NOTED_SOCKETS) socketUrls.push(socket.url);
    return socket;
  },
});

function requestState() {
  for (const each of openXhrs) if ([each.UNSENT, each.DONE].includes(each.readyState)) openXhrs.delete(each);
  const unread = fetches.filter((each) => !each.isRead && URL.canParse(each.target, each.base));
  return {
    open_requests: openFetches + openXhrs.size,
    unread_urls: unread.map((each) => new URL(each.target, each.base).href.slice(0, 500)),
    socket_urls: socketUrls.splice(0),
  };
}
