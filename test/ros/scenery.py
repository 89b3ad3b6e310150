"""Messages for a spatial task's topics."""

from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Vector3
from nav_msgs.msg import Path
from rclpy.duration import Duration
from rclpy.time import Time
from std_msgs.msg import Header
from visualization_msgs.msg import Marker

UPRIGHT = (0, 0, 0, 1)


def _filled(kind, numbers):
    return kind(**dict(zip("xyzw", map(float, numbers), strict=False)))


def _header(seconds, frame):
    stamp = Time(seconds=int(seconds), nanoseconds=round(seconds % 1 * 1e9)).to_msg()
    return Header(stamp=stamp, frame_id=frame)


def pose(position, orientation=UPRIGHT, frame="", stamp=0):
    place = Pose(position=_filled(Point, position), orientation=_filled(Quaternion, orientation))
    return PoseStamped(header=_header(stamp, frame), pose=place)


def path(stamps, positions, stamp=0, frame="", poses_frame=""):
    pairs = zip(positions, stamps, strict=True)
    poses = [pose(position, UPRIGHT, poses_frame, float(time)) for position, time in pairs]
    return Path(header=_header(stamp, frame), poses=poses)


def marker(
    number,
    position=(0, 0, 5),
    kind=Marker.SPHERE,
    scale=(0.1, 0.1, 0.1),
    orientation=UPRIGHT,
    frame="",
    lifetime=0,
    **others,
):
    placed = pose(position, orientation, frame)
    others |= {"header": placed.header, "pose": placed.pose, "scale": _filled(Vector3, scale)}
    return Marker(id=number, type=kind, lifetime=Duration(seconds=lifetime).to_msg(), **others)
