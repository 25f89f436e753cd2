"""The public detection API."""

from copy import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from calotte.config.settings import FastSettings
from calotte.config.site import Site
from calotte.detection.background import Background
from calotte.detection.fast.method import explain_heads, find_heads
from calotte.detection.paper import PaperMethod
from calotte.detection.results import Explanation, Head
from calotte.errors import InputError
from calotte.geometry.depth_image import DepthImage, unproject_frame
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount
from calotte.geometry.virtual_views import render_virtual_views

type Method = Literal["fast", "paper"]


class HeadDetector:
    """Detect heads in single frames. The detector is stateless and thread-safe.

    Parameters
    ----------
    site : Site
        The sensor's mount and, for depth images, its camera.
    method : {"fast", "paper"}
    threshold : float, optional
        The minimum score of a head, for the fast method. Overrides `site.fast.threshold`.
    background : Background, optional
        From `calotte.learn_background`, for a fixed sensor. The fast method then skips the static scene.
    """

    def __init__(
        self,
        site: Site,
        method: Method = "fast",
        *,
        threshold: float | None = None,
        background: Background | None = None,
    ) -> None:
        if method not in ("fast", "paper"):
            raise InputError(f"unknown method {method!r}. Choose 'fast' or 'paper'.")
        if method == "paper" and threshold is not None:
            raise InputError(
                f"the paper method gives no scores, so threshold={threshold} does not apply. "
                "Omit the threshold, or use the fast method."
            )
        if method == "paper" and background is not None:
            raise InputError("the paper method uses no background. Omit the background, or use the fast method.")
        fast_settings = site.fast if threshold is None else FastSettings(threshold)  # Validates the override.
        self.site = site
        self.method = method
        self.threshold = fast_settings.threshold
        self.background = background

    def detect(self, frame: Frame | ArrayLike, *, mount: Mount | None = None) -> list[Head]:
        """Return the heads outside the site's masks, in descending order of score.

        Parameters
        ----------
        frame : Frame or array
            A depth image (H, W), as integer multiples of the site's `depth_scale` or as float metres; or a point
            cloud (N, 3) in the optical frame, in metres.
        mount : Mount, optional
            The mount for this frame, if the sensor moves. Overrides `site.mount`.
        """
        frame = Frame.from_array(frame)
        image = DepthImage.from_frame(frame, self.site.camera) if self.method == "fast" else None
        return self.detect_converted(frame, image, mount=mount)

    def detect_converted(self, frame: Frame, image: DepthImage | None, *, mount: Mount | None = None) -> list[Head]:
        """Do what `detect` does, for a caller that already has the depth `image` of `frame`."""
        mount = self._resolve_mount(mount)
        if self.method == "fast" and image:
            views = render_virtual_views(frame, self.site.camera, image, mount)
            spheres, scores = find_heads(image, mount, self.threshold, self._get_background(mount), views)
            sensor_centers = spheres[:, :3]
            radii = spheres[:, 3].tolist()
        else:
            components = self.explain(frame, mount=mount).heads
            sensor_centers = mount.to_sensor(np.reshape([component.center for component in components], (-1, 3)))
            radii = [component.radius for component in components]
            scores = np.ones(len(components))
        pixels = self._project_centers(frame, sensor_centers)
        heads = map(Head, mount.to_floor(sensor_centers), radii, scores.tolist(), sensor_centers, pixels, strict=True)
        return self.site.remove_masked(heads)

    def explain(self, frame: Frame | ArrayLike, *, mount: Mount | None = None) -> Explanation:
        """Return the mixture that `detect` uses: the components, their rejection reasons and the point labels."""
        frame = Frame.from_array(frame)
        mount = self._resolve_mount(mount)
        points = unproject_frame(frame, self.site.camera)
        if self.method == "fast":
            image = DepthImage.from_frame(frame, self.site.camera)
            views = render_virtual_views(frame, self.site.camera, image, mount)
            explanation = explain_heads(image, points, mount, self.threshold, self._get_background(mount), views)
        else:
            explanation = PaperMethod(self.site.paper, mount).explain_points(points)
        for index, component in enumerate(explanation.components):
            if component.rejected is None and (mask := self.site.find_mask(component.center)):
                explanation.components[index] = replace(component, rejected=f"it is in the mask {mask.name!r}")
        return explanation

    def _resolve_mount(self, override: Mount | None) -> Mount:
        mount = override or self.site.mount
        if mount is None:
            raise InputError("the site has no [mount]. Add one, or estimate it with calotte.calibrate.")
        return mount

    def _get_background(self, mount: Mount) -> Background | None:
        """A mount for one frame means that the sensor moves, so the background does not apply."""
        return self.background if mount == self.site.mount else None

    def _project_centers(self, frame: Frame, sensor_centers: np.ndarray) -> list[tuple[float, float] | None]:
        """Return each center's pixel (u, v), or None if the intrinsics or the image size are unknown."""
        camera = self.site.camera
        shape = (camera.height, camera.width) if frame.is_cloud else frame.data.shape
        if camera.fx is None or shape[0] is None or shape[1] is None:
            return [None] * len(sensor_centers)
        return [(u, v) for u, v in camera.project_points(sensor_centers, (shape[0], shape[1])).tolist()]
