// Each use of MENDED marks a planted fault.
const MENDED = false;

const goods = [
  {name: "Green tea", price: 4},
  {name: "Black tea", price: 3},
  MENDED ? {name: "Teapot", price: 18} : {name: "Teapot", cost: 18},
];
const basket = [];
const $ = selector => document.querySelector(selector);
const say = (role, text) => $(`[role=${role}]`).textContent = text;

const pages = {
  shop: () => "<h1>Leaf &amp; Kettle</h1>" + goods.map((it, at) => `
    <section><h2>${it.name}</h2> £${it.price ?? it.cost}
    <button onclick="add(${at})">Add to basket</button></section>`).join(""),
  voucher: () => `<h1>Vouchers</h1>
    <label>Voucher code <input id="code"></label>
    <button ${MENDED ? 'onclick="redeem()"' : ""}>Apply voucher</button>`,
  checkout: () => !basket.length ? "<h1>Checkout</h1><p>Your basket is empty.</p>" : `
    <h1>Checkout</h1><p>${basket.join(", ")}</p>
    <label>Postcode <input id="postcode"></label> <button onclick="order()">Place order</button>`,
  returns: () => "<h1>Returns</h1><p>Send anything back within 30 days.</p>",
};

function add(at) {
  basket.push(`${goods[at].name} at £${goods[at].price.toFixed(2)}`);
  say("status", `${goods[at].name} is in your basket.`);
}

function redeem() {
  const good = $("#code").value.trim().toUpperCase() === "TEA10";
  say(good ? "status" : "alert", good ? "You have 10% off." : "We do not know that code.");
}

function order() {
  const form = MENDED ? /^[A-Z]{1,2}\d\w? ?\d[A-Z]{2}$/i : /^\d{5}$/;
  const postcode = $("#postcode").value.trim();
  if (!postcode) return say("alert", "Enter your postcode.");
  if (!form.test(postcode)) return say("alert", "That postcode is not valid.");
  say("alert", "");
  $("main").innerHTML = "<h1>Thank you for your order</h1>";
}

function show() {
  $("nav").innerHTML = `<a href="#shop">Shop</a> <a href="#voucher">Vouchers</a>
    <a href="${MENDED ? "#returns" : "returns.html"}">Returns</a> <a href="#checkout">Checkout</a>`;
  $("main").innerHTML = (pages[location.hash.slice(1)] ?? pages.shop)();
  if (location.hash === "#checkout" && basket.length) $("main").insertAdjacentHTML("beforeend", `
    <button ${MENDED ? 'aria-label="Empty the basket"' : ""} onclick="basket.length = 0; show()">
    <span aria-hidden="true">✕</span></button>`);
  say("status", "");
  say("alert", "");
}

addEventListener("hashchange", show);
show();
