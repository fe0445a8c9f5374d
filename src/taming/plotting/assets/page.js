"use strict";
// What every page uses. Users' text is only ever set as text.

const element = (id) => document.getElementById(id);

// Returns the page's data, with each packed array as a typed array.
function readData() {
  const types = { f4: Float32Array, f8: Float64Array, i2: Int16Array, u1: Uint8Array, u4: Uint32Array };
  return JSON.parse(element("data").textContent, (key, value) => {
    if (!value?.packed) return value;
    const text = atob(value.bytes), bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return new types[value.packed](bytes.buffer);
  });
}

const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

// plotly.js takes about a second to start, so it waits until what needs no library has been painted.
// The hint in its first line spares Chromium from parsing it twice.
let plotlyLoading;
const plotlyLoaded = () => (plotlyLoading ??= painted().then(() => {
  performance.mark("plotly");
  const text = `//# allFunctionsCalledOnLoad\n${element("plotly").text}`;
  document.head.append(Object.assign(document.createElement("script"), { text }));
}));

// Runs `start` once the page has been painted with its notice, and then takes the notice away.
async function whenPainted(start) {
  await painted();
  try {
    await start();
  } catch (error) {
    element("loading").textContent = `This page could not be drawn: ${error.message}`;
    throw error;
  }
  element("loading").remove();
}

// Returns a table row whose cells hold these texts.
function tableRow(texts) {
  const row = document.createElement("tr");
  for (const text of texts) row.insertCell().textContent = text;
  return row;
}

const withUnit = (number, unit) => (unit === "°" || !unit ? number + unit : `${number} ${unit}`);
