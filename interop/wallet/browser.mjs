// Plays the person in Chromium, on a phone's screen.
//
//   node browser.mjs CHROMIUM PAGE WALLET_ARGUMENTS...
//
// Set SCREENSHOTS to a folder to keep a picture of each step.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const [executablePath, requestPage, ...walletArguments] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
try {
  const context = await browser.newContext({ viewport: { width: 390, height: 844 }, ignoreHTTPSErrors: true });
  context.setDefaultTimeout(60000);
  const complaints = [];
  context.on("weberror", (error) => complaints.push(error.error().message));
  context.on("console", (message) => message.location().url.endsWith("favicon.ico") || complaints.push(message.text()));

  async function shows(page, state) {
    await page.getByRole("status").getByText(state).waitFor();
    assert.equal(await page.locator(".state:visible").count(), 1);
    const backgrounds = new Set();
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${state}${colorScheme}.png`, fullPage: true });
    }
    assert.equal(backgrounds.size, 2, "dark mode changes nothing");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390, "the page scrolls sideways");
  }

  const request = await context.newPage();
  await request.goto(requestPage);
  await shows(request, "Waiting");
  assert(await request.getByRole("img").evaluate((image) => image.naturalWidth > 0), "the QR code did not load");

  const link = await request.getByRole("link", { name: "Open the wallet" }).getAttribute("href");
  const { redirect_uri } = JSON.parse(execFileSync(process.execPath, ["wallet.mjs", "approve", link, ...walletArguments]));
  await shows(request, "Approved");
  assert.equal(await request.getByRole("img").count(), 0, "the spent QR code is still shown");

  const [mandate, otherTab] = [await context.newPage(), request];
  await Promise.all([mandate.goto(redirect_uri), otherTab.goto(redirect_uri)]);
  await shows(mandate, "Active");
  await mandate.getByRole("button", { name: "Revoke" }).click();
  await shows(mandate, "Revoked");
  await shows(otherTab, "Revoked");
  assert.equal(await otherTab.getByRole("button").count(), 0);
  assert.deepEqual(complaints, []);
} finally {
  await browser.close();
}
