"use strict";
// The sliders of Robot.show. `linkPoses` is the robot's forward kinematics.

let view;
whenPainted(() => {
  const { stage, q } = readData();
  view = new StageView(element("view"), stage);
  const sliders = [...document.querySelectorAll("input")];

  function update() {
    sliders.forEach((slider) => {
      q[slider.dataset.entry] = slider.value / slider.dataset.scale;
      slider.previousSibling.textContent = withUnit(Number(slider.value).toFixed(1), slider.dataset.unit);
    });
    return view.show({ poses: linkPoses(q), arrows: [], paths: [] });
  }

  addEventListener("input", update);
  return update();
});
