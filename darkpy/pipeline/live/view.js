// Pictures are fetched one by one and not as MJPEG, since a browser opens only six connections to a server.
// Names and labels are only ever set as text.
const main = document.querySelector("main");
const status = document.getElementById("status");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const counts = (pairs) => pairs.map(([label, count]) => `${label} ${count}`).join(", ");

function describe(panel, source) {
  const silent = source.silence >= 3;
  const pace = silent ? `No frame for ${source.silence} s` : `${source.rate.toFixed(1)} frames a second`;
  panel.classList.toggle("silent", silent);
  panel.querySelector("h2").textContent = source.name;
  panel.querySelector(".rate").textContent = `${pace} · ${source.frames} frames · ${source.dropped} dropped`;

  const rows = [["Now", counts(source.now) || "nothing"]];
  if (source.distinct.length) rows.push(["So far", counts(source.distinct)]);
  for (const [line, direction, label, count] of source.crossings) {
    rows.push([`Line ${line}, ${direction}`, `${label} ${count}`]);
  }
  const cell = (text, i) => Object.assign(document.createElement(i ? "dd" : "dt"), { textContent: text });
  panel.querySelector("dl").replaceChildren(...rows.flatMap((row) => row.map(cell)));
}

async function update(source, number) {
  if (!main.children[number]) main.append(document.querySelector("template").content.cloneNode(true));
  const panel = main.children[number];
  describe(panel, source);
  if (panel.frames === source.frames) return;
  const picture = await (await fetch(`${number}.jpg`)).blob();
  const image = panel.querySelector("img");
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(picture);
  panel.frames = source.frames;
}

async function follow() {
  for (;;) {
    const next = pause(60);
    try {
      if (!document.hidden) {
        const sources = await (await fetch("state")).json();
        await Promise.all(sources.map(update));
        status.textContent = sources.length ? "" : "Waiting for the first frame";
        while (main.children.length > sources.length) main.lastElementChild.remove();
      }
    } catch {
      status.textContent = "The run has ended. This page goes on when another starts on the same port.";
      await pause(1000);
    }
    await next;
  }
}

follow();
