// A camera on the loopback address, in a process of its own so that tests can kill and freeze it.
//
//   mock_camera rtsp|digest|http PORT PIPELINE [USER PASSWORD]
//
// Each client gets its own PIPELINE. The frames of its element `picture` carry their number. The
// program writes one line once it listens. `digest` is RTSP with that kind of authentication, and
// RTSP goes over TLS if CAMERA_PEM names a file with a certificate and its key.
#include <gst/rtsp-server/rtsp-server.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <tuple>

#include "gst/core/ref.hpp"
#include "tests/gst/urisrc/frame_number.hpp"

namespace {

using cudatensor::gst::Ref;
using cudatensor::gst::take_string;

struct Options {
  std::string port;
  std::string pipeline;
  std::string basic_token;  // Empty if anyone may watch.
  const char* digest_user = nullptr;
  const char* digest_password = nullptr;
};

void number_frames(GstElement* bin) {
  const auto paint = [](GstPad*, GstPadProbeInfo* info, gpointer) {
    GstBuffer* frame = GST_PAD_PROBE_INFO_BUFFER(info);
    gst_buffer_memset(frame, 0, cudatensor::test::level_of_frame(GST_BUFFER_OFFSET(frame)),
                      gst_buffer_get_size(frame));
    return GST_PAD_PROBE_OK;
  };
  if (const Ref picture{gst_bin_get_by_name(GST_BIN(bin), "picture")}) {
    gst_pad_add_probe(Ref(gst_element_get_static_pad(picture.get(), "src")).get(),
                      GST_PAD_PROBE_TYPE_BUFFER, paint, nullptr, nullptr);
  }
}

void require_password(GstRTSPServer* server, GstRTSPMediaFactory* factory, const Options& options) {
  GstRTSPAuth* auth = gst_rtsp_auth_new();
  GstRTSPToken* viewer =
      gst_rtsp_token_new(GST_RTSP_TOKEN_MEDIA_FACTORY_ROLE, G_TYPE_STRING, "viewer", nullptr);
  if (options.digest_user != nullptr) {
    gst_rtsp_auth_set_supported_methods(auth, GST_RTSP_AUTH_DIGEST);
    gst_rtsp_auth_add_digest(auth, options.digest_user, options.digest_password, viewer);
  } else {
    gst_rtsp_auth_add_basic(auth, options.basic_token.c_str(), viewer);
  }
  if (const char* pem = g_getenv("CAMERA_PEM"))
    gst_rtsp_auth_set_tls_certificate(auth, g_tls_certificate_new_from_file(pem, nullptr));
  gst_rtsp_server_set_auth(server, auth);
  gst_rtsp_media_factory_add_role(factory, "viewer", GST_RTSP_PERM_MEDIA_FACTORY_ACCESS,
                                  G_TYPE_BOOLEAN, TRUE, GST_RTSP_PERM_MEDIA_FACTORY_CONSTRUCT,
                                  G_TYPE_BOOLEAN, TRUE, nullptr);
}

// Otherwise a client that vanishes is sent UDP for another minute.
void end_sessions_with_connection(GstRTSPServer*, GstRTSPClient* client, gpointer) {
  const auto end_sessions = +[](GstRTSPClient* closed, gpointer) {
    const auto end = [](GstRTSPClient* owner, GstRTSPSession* session, gpointer) {
      g_autoptr(GstRTSPSessionPool) pool = gst_rtsp_client_get_session_pool(owner);
      gst_rtsp_session_pool_remove(pool, session);
      return GST_RTSP_FILTER_REMOVE;
    };
    gst_rtsp_client_session_filter(closed, end, nullptr);
  };
  g_signal_connect(client, "closed", G_CALLBACK(end_sessions), nullptr);
}

bool serve_rtsp(const Options& options) {
  GstRTSPServer* server = gst_rtsp_server_new();
  gst_rtsp_server_set_address(server, "127.0.0.1");
  gst_rtsp_server_set_service(server, options.port.c_str());
  // Or its clients would wait for one another, as separate cameras' do not.
  gst_rtsp_server_set_backlog(server, 256);
  gst_rtsp_thread_pool_set_max_threads(gst_rtsp_server_get_thread_pool(server), -1);
  GstRTSPMediaFactory* factory = gst_rtsp_media_factory_new();
  gst_rtsp_media_factory_set_launch(factory, ("( " + options.pipeline + " )").c_str());
  const auto configure = +[](GstRTSPMediaFactory*, GstRTSPMedia* media, gpointer) {
    number_frames(Ref(gst_rtsp_media_get_element(media)).get());
  };
  g_signal_connect(factory, "media-configure", G_CALLBACK(configure), nullptr);
  g_signal_connect(server, "client-connected", G_CALLBACK(end_sessions_with_connection), nullptr);
  if (!options.basic_token.empty()) require_password(server, factory, options);
  gst_rtsp_mount_points_add_factory(gst_rtsp_server_get_mount_points(server), "/video", factory);
  return gst_rtsp_server_attach(server, nullptr) != 0;
}

gboolean answer_http(GThreadedSocketService*, GSocketConnection* connection, GObject*,
                     const Options* options) {
  GSocket* socket = g_socket_connection_get_socket(connection);
  std::string request;
  for (char next = 0; !request.ends_with("\r\n\r\n"); request += next) {
    if (g_socket_receive(socket, &next, 1, nullptr, nullptr) != 1) return TRUE;
  }
  const auto reply = [&](const std::string& head) {
    const std::string text = "HTTP/1.0 " + head + "\r\n\r\n";
    g_socket_send(socket, text.data(), text.size(), nullptr, nullptr);
    return TRUE;
  };
  if (request.find(options->basic_token) == std::string::npos)
    return reply("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"camera\"");
  if (!request.starts_with("GET /video")) return reply("404 Not Found");
  reply("200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame");

  const std::string description =
      options->pipeline +
      " ! multipartmux boundary=frame ! fdsink fd=" + std::to_string(g_socket_get_fd(socket));
  const Ref pipeline(gst_parse_launch(description.c_str(), nullptr));
  number_frames(pipeline.get());
  gst_element_set_state(pipeline.get(), GST_STATE_PLAYING);
  const Ref end(gst_bus_timed_pop_filtered(Ref(gst_element_get_bus(pipeline.get())).get(),
                                           GST_CLOCK_TIME_NONE,
                                           GstMessageType(GST_MESSAGE_EOS | GST_MESSAGE_ERROR)));
  gst_element_set_state(pipeline.get(), GST_STATE_NULL);
  return TRUE;
}

bool serve_http(Options& options) {
  GSocketService* service = g_threaded_socket_service_new(-1);
  g_signal_connect(service, "run", G_CALLBACK(answer_http), &options);
  return g_socket_listener_add_address(
      G_SOCKET_LISTENER(service),
      g_inet_socket_address_new_from_string("127.0.0.1", std::atoi(options.port.c_str())),
      G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, nullptr, nullptr, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 && argc != 6) return 2;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGPIPE, SIG_IGN);
  gst_init(nullptr, nullptr);
  Options options{argv[2], argv[3]};
  if (argc == 6) options.basic_token = take_string(gst_rtsp_auth_make_basic(argv[4], argv[5]));
  if (argc == 6 && g_str_equal(argv[1], "digest"))
    std::tie(options.digest_user, options.digest_password) = std::pair(argv[4], argv[5]);
  if (!(g_str_equal(argv[1], "http") ? serve_http(options) : serve_rtsp(options))) return 1;
  std::puts("listening");
  std::fflush(stdout);
  g_main_loop_run(g_main_loop_new(nullptr, FALSE));
}
