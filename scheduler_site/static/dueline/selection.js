// Tables with a tick box in each row, and one in the heading for all of them.
(() => {
  const ALL = "thead [type=checkbox]";
  const boxesOf = (form) => [...form.querySelectorAll("tbody [type=checkbox]")];

  function showCount(form) {
    const boxes = boxesOf(form);
    const count = boxes.filter((box) => box.checked).length;
    for (const all of form.querySelectorAll(ALL)) {
      all.checked = count > 0 && count === boxes.length;
      all.indeterminate = count > 0 && count < boxes.length;
    }
    for (const button of form.querySelectorAll("[data-needs-tick]")) button.disabled = count === 0;
    for (const bar of form.querySelectorAll("#selection")) {
      bar.hidden = count === 0;
      bar.querySelector("output").value = count;
    }
  }

  const showCounts = () => [...document.forms].forEach(showCount);

  document.addEventListener("change", ({ target }) => {
    if (target.matches(ALL)) for (const box of boxesOf(target.form)) box.checked = target.checked;
    showCounts();
  });
  document.addEventListener("ticks-restored", showCounts);
  addEventListener("pageshow", showCounts);
  showCounts();
})();
