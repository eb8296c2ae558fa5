// Writes the bundle, its icons and its licence notices: `node build.mjs [FOLDER]`.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

const here = import.meta.dirname;
const folder = resolve(process.argv[2] ?? join(here, "../static/designer"));

function notice(name) {
  const root = join(here, "node_modules", name);
  const { version, license } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  // It comes from React's repository, and ships without that repository's licence file.
  const licensed = name === "react-compiler-runtime" ? join(root, "../react") : root;
  const file = readdirSync(licensed).find((each) => /^licen[cs]e/i.test(each));
  if (!file) throw new Error(`${name} is in the bundle, but has no licence file.`);
  const text = readFileSync(join(licensed, file), "utf8").replaceAll("\r\n", "\n").trim();
  return `${name} ${version} (${license})\n\n${text}\n`;
}

async function iconSprite() {
  const icons = join(here, "node_modules/lucide-react/dist/esm/icons");
  const lines = [];
  for (const file of readdirSync(icons).sort()) {
    // The index and the icons' former names have no data of their own.
    const icon = file.endsWith(".mjs") && (await import(pathToFileURL(join(icons, file)))).__iconData;
    if (!icon || file !== `${icon.name}.mjs`) continue;
    const shapes = icon.node.map(([tag, { key: _, ...attributes }]) => {
      const written = Object.entries(attributes).map(([name, value]) => ` ${name}="${value}"`);
      return `<${tag}${written.join("")}/>`;
    });
    lines.push(`<g id="${icon.name}">${shapes.join("")}</g>\n`);
  }
  return `<svg xmlns="http://www.w3.org/2000/svg"><defs>\n${lines.join("")}</defs></svg>\n`;
}

mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, "icons.svg"), await iconSprite());
const { metafile } = await build({
  absWorkingDir: here,
  entryPoints: { designer: "src/main.tsx" },
  outdir: folder,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox135", "safari18.4"],
  banner: { js: "/* NodePilot's designer. LICENSES.txt names the libraries in it. */" },
  legalComments: "none",
  // The output must not depend on where node_modules really is.
  preserveSymlinks: true,
  metafile: true,
});

const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const packages = inputs.map((path) => path.match(/^node_modules\/(.*node_modules\/)?(@[^/]+\/)?[^/]+/)?.[0]);
const names = [...new Set(packages.filter(Boolean))].map((path) => path.slice("node_modules/".length));
const notices = names.sort().map(notice);
writeFileSync(join(folder, "LICENSES.txt"), notices.join(`\n${"-".repeat(78)}\n\n`));
