// Writes the files that the relay embeds into the folder that the argument names.

import { cp } from "node:fs/promises";
import { build } from "esbuild";

const outdir = process.argv[2];
if (outdir === undefined) throw new Error("name the folder to write to");

const banner = "/* Built from inspector/ by `npm run build`. Do not edit. */";
await cp("public", outdir, { recursive: true });
await build({
  entryPoints: [
    { in: "src/main.ts", out: "inspector" },
    { in: "src/style.css", out: "inspector" },
  ],
  outdir,
  bundle: true,
  external: ["icon.svg"],
  format: "esm",
  target: "es2022",
  banner: { js: banner, css: banner },
});
