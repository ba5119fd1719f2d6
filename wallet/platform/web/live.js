// Shows the parts of the page whose data-when lists the present state.
const page = document.body.dataset;
const changeable = ["pending", "valid", "suspended"];

async function refresh() {
  const response = await fetch(page.path + "/state", { signal: AbortSignal.timeout(10000) });
  if (!response.ok) return;
  page.state = (await response.json()).state;
  for (const part of document.querySelectorAll("[data-when]")) {
    part.hidden = !part.dataset.when.split(" ").includes(page.state);
  }
}

(async () => {
  while (changeable.includes(page.state)) {
    await new Promise((resolve) => setTimeout(resolve, page.state === "pending" ? 1000 : 3000));
    // After an outage the next round catches up.
    if (!document.hidden) await refresh().catch(() => {});
  }
})();
