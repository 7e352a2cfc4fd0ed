"""GStreamer's RTSP server on loopback, for the system's Python: rtsp_server.py PORT PIPELINE"""

import sys

import gi

gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

Gst.init(None)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(f"( {sys.argv[2]} )")
permissions, token, auth = GstRtspServer.RTSPPermissions(), GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
for right in ("media.factory.access", "media.factory.construct"):
    permissions.add_permission_for_role("user", right, True)
factory.set_permissions(permissions)
token.set_string("media.factory.role", "user")
auth.add_basic(GstRtspServer.RTSPAuth.make_basic("pilot", "s3cret"), token)
server.set_auth(auth)
server.get_mount_points().add_factory("/video", factory)
server.attach(None)
GLib.MainLoop().run()
