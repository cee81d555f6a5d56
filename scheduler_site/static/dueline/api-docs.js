// Starts Swagger UI, with two changes for those who use a keyboard or a screen reader.
(() => {
  const root = document.getElementById("swagger-ui");
  const wrapComponents = {
    // A route's path would be a link inside the button that opens the route.
    DeepLink: (Link, { React }) => (props) => React.createElement(Link, { ...props, enabled: false }),
    // Its headings would go from the first level to the third.
    operations: (Routes, { React }) => (props) =>
      React.createElement("div", null, React.createElement("h2", null, root.dataset.heading), React.createElement(Routes, props)),
  };
  const settings = JSON.parse(document.getElementById("swagger-settings").textContent);
  SwaggerUIBundle({ ...settings, domNode: root, plugins: [() => ({ wrapComponents })] });
})();
