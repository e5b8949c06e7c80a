// The HTML page's style sheet.
#pragma once

namespace fusecheck {

inline constexpr const char* kStyle = R"(
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --dim: #59636e; --rule: #d1d9e0; --soft: #f4f6f8;
  --good: #d9f4df; --bad: #ffd9d6; --odd: #fff0c2; --cool: #d8eaff; --red: #c4222d; --green: #1a7f37; --blue: #0969da }
@media (prefers-color-scheme: dark) { :root { --page: #0f1318; --ink: #e4eaf0; --dim: #9aa4af; --rule: #39414b;
  --soft: #191f27; --good: #16391f; --bad: #5a1e20; --odd: #4a3a0c; --cool: #16365c; --red: #ff8078; --green: #56d364; --blue: #68b0ff } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page); max-width: 1080px;
  margin: 0 auto; padding: 12px 20px 48px; overflow-wrap: anywhere }
h1 { margin: 8px 0 0 } h2 { margin: 32px 0 2px; padding-top: 16px; border-top: 2px solid var(--rule) }
h3 { margin: 20px 0 6px; font-size: 16px } a { color: var(--blue) } p { margin: 4px 0 }
code, pre, svg text { font: 12.5px ui-monospace, monospace } svg text { fill: var(--ink); font-size: 11px }
svg { max-width: 100%; height: auto; vertical-align: top }
table { border-collapse: collapse } th, td { padding: 3px 12px 3px 0; text-align: left; vertical-align: top }
th, small, figcaption { color: var(--dim); font-weight: 400 } th { white-space: nowrap }
.wide { overflow-x: auto; overflow-wrap: normal } .fail { color: var(--red) } .pass { color: var(--green) }
article { border: 1px solid var(--rule); border-left: 4px solid var(--red); border-radius: 6px; padding: 0 16px 12px; margin: 14px 0 }
article.minor { border-left-color: var(--dim) } article h3 { margin-top: 12px }
figure { display: inline-block; margin: 8px 28px 0 0; vertical-align: top; max-width: 100% } figcaption { font-size: 13px }
.matrix th, .matrix td { padding: 4px 7px; font-size: 13px; text-align: center; border: 2px solid var(--page) }
.passed, .reached { background: var(--good) } .failed, .missed { background: var(--bad) } .declined { background: var(--odd) }
.hidden { background: var(--cool) } .untried { background: var(--soft); color: var(--dim) } small span { padding: 1px 6px }
pre { margin: 4px 0; overflow-x: auto; background: var(--soft) } pre span { display: block; min-width: max-content }
summary { cursor: pointer } .used { fill: var(--cool) } .shared { fill: var(--bad); stroke: var(--red) } .gap { fill: var(--soft); stroke: var(--rule) }
.axis { fill: none; stroke: var(--rule) } polyline { fill: none; stroke: var(--blue); stroke-width: 2 }
.e0 { fill: var(--good) } .e1 { fill: #fed976 } .e2 { fill: #feb24c } .e3 { fill: #fd8d3c } .e4 { fill: #fc4e2a }
.e5 { fill: #e31a1c } .e6 { fill: #c90d21 } .e7 { fill: #a50026 } .e8 { fill: #800026 } .e9 { fill: #7b3fc4 }
)";

}  // namespace fusecheck
