// Assigns the visitors on standard input with GrowthBook's SDK, and reports one test's exposures through Segment's.
import { json } from "node:stream/consumers";
import { GrowthBookClient } from "@growthbook/growthbook";
import { Analytics } from "@segment/analytics-node";

const { url, key, visitors, tests, reported } = await json(process.stdin);
const growthbook = new GrowthBookClient({ apiHost: url, clientKey: key });
await growthbook.init({ streaming: false });
const analytics = new Analytics({ writeKey: key, host: url, flushAt: 500 });
analytics.on("error", (error) => {
  console.error(error);
  process.exitCode = 1;
});

const arms = Object.fromEntries(tests.map((test) => [test, []]));
for (const attributes of visitors) {
  for (const test of tests) {
    const arm = growthbook.evalFeature(test, { attributes }).experimentResult?.key ?? null;
    arms[test].push(arm);
    if (arm && test === reported) {
      const properties = { experiment_id: test, variation_name: arm };
      analytics.track({ anonymousId: attributes.id, event: "Experiment Viewed", properties });
    }
  }
}
await analytics.closeAndFlush({ timeout: 120_000 });
console.log(JSON.stringify(arms));
