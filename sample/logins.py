"""The sample site's three logins: a form, an API that gives a token, and a form that a script draws."""

import secrets
from collections.abc import Callable

from sample.shop import TEAS, listing
from sample.web import SampleRequest, SampleResponse, json_response, page

ACCOUNT = {"user": "ann", "password": "second flush"}
TRADE_SHARE = 0.8  # of the shop's price
_SESSION = secrets.token_hex(8)  # so a restart of the site ends every session
_ORDERS = [{"order": 1041, "tea": "Assam", "bags": 12}, {"order": 1042, "tea": "Sencha", "bags": 5}]
_APP_LOGIN = """<div id="app"></div>
<script>
const app = document.querySelector("#app");
app.innerHTML = '<input name="user"> <input type="password" name="password"> <button>Log in</button> <p></p>';
app.querySelector("button").onclick = async () => {
  const [user, password] = [...app.querySelectorAll("input")].map(input => input.value);
  const answer = await fetch("/api/token", {
    method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify({user, password})
  });
  if (!answer.ok) return app.querySelector("p").textContent = "That was not right.";
  localStorage.token = (await answer.json()).token;
  location = "/app/orders";
};
</script>"""
_APP_ORDERS = """<ul id="orders"></ul>
<script>
fetch("/api/orders", {headers: {Authorization: "Bearer " + localStorage.token}}).then(async answer => {
  if (!answer.ok) return location = "/app/login";
  document.querySelector("#orders").innerHTML = (await answer.json()).orders.map(({tea, bags}) =>
    `<li class="order"><b>${tea}</b> <span class="bags">${bags} bags</span></li>`
  ).join("");
});
</script>"""


def _login(request: SampleRequest) -> SampleResponse:
    if request.body == ACCOUNT | {"token": request.cookies.get("token")}:
        return SampleResponse(303, location="/trade", cookie=f"session={_SESSION}; HttpOnly")
    token = secrets.token_hex(8)
    form = (
        f'<form method="post"><input type="hidden" name="token" value="{token}">\n'
        '<input name="user"> <input type="password" name="password"> <button>Log in</button></form>'
    )
    remark = "For trade customers." if request.body is None else "That was not right."
    return page("Log in", remark, form)._replace(cookie=f"token={token}; HttpOnly")


def _trade(request: SampleRequest) -> SampleResponse:
    if request.cookies.get("session") != _SESSION:
        return SampleResponse(302, location="/login")
    reduced = [tea._replace(price=TRADE_SHARE * tea.price) for tea in TEAS[:3]]
    return page("Trade prices", "Prices are for 100 g.", listing(reduced))


def _token(request: SampleRequest) -> SampleResponse:
    if request.body != ACCOUNT:
        return json_response({"error": "The user or the password is wrong."}, 401)
    return json_response({"token": _SESSION})


def _orders(request: SampleRequest) -> SampleResponse:
    if request.headers.get("authorization") != f"Bearer {_SESSION}":
        return json_response({"error": "Send a token."}, 401)
    return json_response({"orders": _ORDERS})


LOGINS: dict[str, Callable[[SampleRequest], SampleResponse]] = {
    "/login": _login,
    "/trade": _trade,
    "/api/token": _token,
    "/api/orders": _orders,
    "/app/login": lambda _: page("Log in", "For trade customers.", _APP_LOGIN),
    "/app/orders": lambda _: page("Your orders", "The newest is last.", _APP_ORDERS),
}
