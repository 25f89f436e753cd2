from .config.site import Site as Site
from .counting.counter import PeopleCounter as PeopleCounter
from .detection.background import Background as Background
from .detection.detector import HeadDetector as HeadDetector
from .detection.results import Head as Head
from .errors import InputError as InputError
from .geometry.camera import Camera as Camera
from .geometry.clouds import convert_to_optical as convert_to_optical
from .geometry.frame import Frame as Frame
from .geometry.mount import Mount as Mount
from .geometry.pose import Pose as Pose
from .geometry.regions import Area as Area
from .geometry.regions import Line as Line
from .mixture.estimator import SphericalMixture as SphericalMixture
from .pipeline.batch import Workers as Workers
from .sources.source import open_source as open_source
from .tracking.tracker import Tracker as Tracker
from .workflows.background import learn_background as learn_background
from .workflows.calibrate import calibrate as calibrate
from .workflows.count import count as count
from .workflows.detect import detect as detect

__version__: str
