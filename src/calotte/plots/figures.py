"""Images as Matplotlib figures, for notebooks."""

from matplotlib.figure import Figure
from PIL import Image

FIGURE_WIDTH_INCHES = 7
TITLE_HEIGHT_INCHES = 0.4


def plot_image(image: Image.Image, title: str) -> Figure:
    height_inches = FIGURE_WIDTH_INCHES * image.height / image.width + TITLE_HEIGHT_INCHES
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, height_inches), layout="constrained")
    axes = figure.subplots()
    axes.imshow(image)
    axes.set_axis_off()
    axes.set_title(title, parse_math=False)
    return figure
