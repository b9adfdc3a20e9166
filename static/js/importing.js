// Shows upload progress. htmx uses fetch(), which does not report it, so .upload forms use XMLHttpRequest.
(() => {
  function parseHeaders(xhr) {
    const lines = xhr.getAllResponseHeaders().split("\r\n").filter(Boolean);
    return lines.map((line) => line.split(/: (.*)/, 2));
  }

  // Sends `request` to `url`, updates `progressBar`, and resolves to a Response, as fetch() does.
  function uploadWithProgress(url, request, progressBar) {
    return new Promise((resolve, reject) => {
      const xhr = new XMLHttpRequest();
      xhr.open(request.method, url);
      for (const [name, value] of Object.entries(request.headers)) xhr.setRequestHeader(name, value);
      xhr.upload.onprogress = ({ loaded, total }) => {
        if (total) Object.assign(progressBar, { max: total, value: loaded, hidden: false });
      };
      xhr.onload = () => {
        resolve(new Response(xhr.response || null, { status: xhr.status, headers: parseHeaders(xhr) }));
      };
      xhr.onerror = xhr.onabort = () => reject(new TypeError(`The upload to ${url} failed`));
      xhr.onloadend = () => (progressBar.hidden = true);
      xhr.send(request.body);
    });
  }

  document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
    if (!ctx.sourceElement.matches(".upload")) return;
    ctx.fetch = (url, request) => uploadWithProgress(url, request, ctx.sourceElement.querySelector("progress"));
  });
})();
