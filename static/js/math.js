// Typesets the `.math` elements from annotator/rendering. Each keeps its TeX source unless KaTeX renders it.
(() => {
  "use strict";

  const MAX_LENGTH = 20000;
  const MAX_EXPANSIONS = 2000;
  const MAIN_FONTS = ["1em KaTeX_Main", "italic 1em KaTeX_Math", "1em KaTeX_Size1", "1em KaTeX_Size2"];
  const SCROLL_CONTAINER_SELECTOR = ".prose, .prose .display, .prose pre, .prose .table-frame";
  const MACRO_DEFINITION = /\\(?:[gex]?def|let|futurelet|(?:re)?newcommand|providecommand)(?![a-zA-Z])/;
  const UNBOUNDED_COLUMNS = /at\*?\s*\}(?!\s*\{\d\d?\})/;
  // Commands that KaTeX lacks, from LaTeX, from the Art of Problem Solving forums, and from common packages.
  const MACROS = Object.fromEntries(
    Object.entries({
      mbox: "\\text",
      textsc: "\\text",
      textsl: "\\textit",
      ensuremath: "",
      cent: "\\text{¢}",
      textcent: "\\text{¢}",
      euro: "\\text{€}",
      permil: "\\text{‰}",
      celsius: "{}^\\circ\\mathrm{C}",
      AA: "\\text{Å}",
      textdollar: "\\$",
      perpendicular: "\\perp",
      overparen: "\\overgroup",
      cancelto: "\\cancel{#2}^{#1}",
      indent: "\\quad",
      plus: "+",
      minus: "-",
      equal: "=",
      dg: "^\\circ",
      overarc: "\\overgroup",
      wideparen: "\\overgroup",
      mathds: "\\mathbb",
      mathbbm: "\\mathbb",
      hdots: "\\dots",
      hfill: "\\quad",
      lcm: "\\operatorname{lcm}",
      sgn: "\\operatorname{sgn}",
      arccot: "\\operatorname{arccot}",
      abs: "\\left|#1\\right|",
      norm: "\\left\\|#1\\right\\|",
      floor: "\\left\\lfloor#1\\right\\rfloor",
      ceil: "\\left\\lceil#1\\right\\rceil",
      nicefrac: "{}^{#1}\\!/_{#2}",
      sfrac: "{}^{#1}\\!/_{#2}",
    }).map(([name, expansion]) => [`\\${name}`, expansion]),
  );

  // The siunitx package: \SI{9.8}{\meter\per\second\squared}, \qty, \si, \unit, \num and \ang.
  const SI_COMMAND = /\\(SI|qty|si|unit|num|ang)(?:\[[^\]]*\])?(?:(?<=(?:SI|qty)(?:\[[^\]]*\])?)\{([^{}]*)\})?\{((?:[^{}]|\{[^{}]*\})*)\}/g;
  const SI_PREFIXES = { giga: "G", mega: "M", kilo: "k", deci: "d", centi: "c", milli: "m", micro: "\\mu ", nano: "n" };
  const SI_UNITS = {
    ...{ meter: "m", metre: "m", gram: "g", kilogram: "kg", second: "s", minute: "min", hour: "h", mole: "mol" },
    ...{ liter: "L", litre: "L", kelvin: "K", newton: "N", joule: "J", watt: "W", pascal: "Pa", hertz: "Hz" },
    ...{ volt: "V", ampere: "A", coulomb: "C", farad: "F", tesla: "T", ohm: "\\Omega ", electronvolt: "eV" },
    ...{ radian: "rad", percent: "\\%", degreeCelsius: "\\celsius ", km: "km", cm: "cm", mm: "mm", kg: "kg", m: "m", s: "s" },
  };
  const SI_OPERATORS = { per: "/", squared: "^2", cubed: "^3" };

  function expandSiCommand(source, command, number, argument) {
    const formatNumber = (text) => text.replace(/(\d?)[eE]([-+]?\d+)/, (_, digit, power) => `${digit && `${digit}\\times`}10^{${power}}`);
    if (command === "num") return `{${formatNumber(argument)}}`;
    if (command === "ang") return argument.includes(";") ? source : `{${argument}^\\circ}`;
    if (command === "qty" && number === undefined) return source; // The physics package's \qty is a bracket.
    const unit = argument
      .replace(/(?<=[a-zA-Z}\d])\.(?=[a-zA-Z\\])/g, "\\,")
      .replace(/\\([a-zA-Z]+)/g, (token, name) => {
        if (Object.hasOwn(SI_UNITS, name)) return `${SI_UNITS[name]}\\,`;
        return [SI_PREFIXES, SI_OPERATORS].find((table) => Object.hasOwn(table, name))?.[name] ?? token;
      })
      .replace(/\\,\s*(?=[/^]|$)/g, "");
    return `{${number === undefined ? "" : `${formatNumber(number)}\\,`}\\mathrm{${unit}}}`;
  }

  const throwParseError = () => {
    throw new katex.ParseError("The expression exceeds a limit or uses an untrusted command");
  };

  // Pairs of a LaTeX layout command that KaTeX does not support and its closest supported replacement.
  const LAYOUT_REPLACEMENTS = [
    [/\\begin\{eqnarray\*?\}/g, "\\begin{darray}{rcl}"],
    [/\\end\{eqnarray\*?\}/g, "\\end{darray}"],
    [/\\(begin|end)\{multline\*?\}/g, "\\$1{gather*}"],
    [/\\(begin|end)\{flalign\*?\}/g, "\\$1{align*}"],
    [/\\renewcommand\{\\arraystretch\}/g, "\\def\\arraystretch"],
    [/(?<=[{}lcr|] ?)@\{(?:\\[ ,;:]|\\q?quad)?\}/g, ""],
    [/\\cline\{\d+-\d+\}/g, "\\hline "],
    [/\\(?:label|vspace\*?)\{[^{}]*\}/g, ""],
    [SI_COMMAND, expandSiCommand],
  ];

  // In TeX an unescaped % starts a comment; in this data it is a percent sign. Likewise, $ in \boxed{$14} is currency.
  function normalizeTex(tex) {
    const escapePattern = /(?<!\\)\$(?!\d)/.test(tex) ? /\\[^]|%/g : /\\[^]|[%$]/g;
    const escaped = tex.replace(escapePattern, (token) => (token.length === 1 ? `\\${token}` : token));
    return LAYOUT_REPLACEMENTS.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), escaped);
  }

  // KaTeX limits the number of macro expansions, not their size, so the limit decreases with the length of `tex`.
  // A macro with parameters can double its argument on each expansion, and is rejected.
  function getExpansionLimit(tex) {
    if (!MACRO_DEFINITION.test(tex)) return MAX_EXPANSIONS;
    return tex.includes("#") ? throwParseError() : Math.min(MAX_EXPANSIONS, Math.floor(MAX_LENGTH / tex.length));
  }

  // A few nodes (\vec, \oiint, \pmb) set a style attribute, which the Content Security Policy blocks. It allows the
  // same declarations through element.style.
  function moveStyleAttributes(node) {
    const style = node.attributes?.style;
    if (style) {
      delete node.attributes.style;
      const toNode = node.toNode.bind(node);
      node.toNode = () => {
        const element = toNode();
        element.style.cssText = style;
        return element;
      };
    }
    node.children?.forEach(moveStyleAttributes);
  }

  // Keeps the hue of each \color and \colorbox, and limits its lightness so that text is readable in both themes.
  function adaptColors(root) {
    const limit = (color, light, dark) => `light-dark(oklch(from ${color} ${light} h), oklch(from ${color} ${dark} h))`;
    for (const { style } of root.querySelectorAll('.katex-html [style*="color"]')) {
      const { color, backgroundColor } = style;
      if (color) style.color = limit(color, "min(l, 0.45) c", "max(l, 0.8) min(c, 0.12)");
      if (backgroundColor) {
        style.backgroundColor = limit(backgroundColor, "max(l, 0.92) min(c, 0.1)", "min(l, 0.35) min(c, 0.07)");
      }
    }
    return root;
  }

  function renderTex(tex, displayMode) {
    if (tex.length > MAX_LENGTH || (tex.includes("align") && UNBOUNDED_COLUMNS.test(tex))) throwParseError();
    const tree = katex.__renderToDomTree(normalizeTex(tex), {
      displayMode,
      macros: { ...MACROS }, // A copy, since \gdef writes to it.
      maxExpand: getExpansionLimit(tex),
      maxSize: 20,
      strict: "ignore",
      trust: throwParseError, // Returning false would show \href and \url without their arguments.
    });
    moveStyleAttributes(tree);
    return adaptColors(tree.toNode());
  }

  // Makes a scroll container focusable by keyboard only while its content overflows.
  function updateTabStops() {
    const elements = [...document.querySelectorAll(SCROLL_CONTAINER_SELECTOR)];
    const isScrollable = elements.map(
      (element) =>
        element.scrollWidth > element.clientWidth ||
        (element.matches("pre") && element.scrollHeight > element.clientHeight),
    );
    elements.forEach((element, index) => {
      if (isScrollable[index]) element.tabIndex = 0;
      else element.removeAttribute("tabindex");
    });
  }

  // Tracked by identity, not by class: copied markup loses its inline styles to the CSP and must be typeset again.
  const processedElements = new WeakSet();
  const resizeObserver = new ResizeObserver(updateTabStops);
  // Handles elements that other scripts insert. The callback runs before the next paint.
  const mutationObserver = new MutationObserver(typesetNewElements);

  function typesetNewElements() {
    const candidates = [...document.querySelectorAll(".prose, .math[data-tex]")];
    const newElements = candidates.filter((element) => !processedElements.has(element));
    if (!newElements.length) return;
    for (const element of newElements) {
      processedElements.add(element);
      if (!element.dataset.tex) continue;
      try {
        element.replaceChildren(renderTex(element.dataset.tex, element.classList.contains("display")));
      } catch {
        element.classList.add("unparsed");
      }
    }
    mutationObserver.takeRecords();
    resizeObserver.disconnect();
    document.querySelectorAll(".prose").forEach((element) => resizeObserver.observe(element));
  }

  typesetNewElements();
  mutationObserver.observe(document.documentElement, { childList: true, subtree: true });
  document.addEventListener("htmx:after:settle", typesetNewElements, true);
  document.fonts.addEventListener("loadingdone", updateTabStops);

  // Preload the fonts and warm up KaTeX while idle, to reduce the latency of the first expression.
  (window.requestIdleCallback ?? setTimeout)(() => {
    MAIN_FONTS.forEach((font) => document.fonts.load(font).catch(() => {}));
    renderTex("\\boxed{\\left(\\frac{x_1^2}{\\sqrt{3}}\\right) \\times 4 \\text{ m}}", true);
  });
})();
