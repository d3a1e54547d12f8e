#include <gst/app/app.h>

#include <latch>
#include <numeric>

#include "gst/core/upstream_cuda.hpp"
#include "tests/gst/pipeline.hpp"

namespace cudatensor::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Sample = Ref<GstSample>;

constexpr GstClockTime kPatience = 30 * GST_SECOND;

Buffer buffer_in(const Sample& sample) {
  return Buffer::share(gst_sample_get_buffer(sample.get()));
}

std::vector<Sample> drain(const Pipeline& pipeline, const char* name) {
  GstAppSink* sink = GST_APP_SINK(pipeline.element(name));
  std::vector<Sample> samples;
  while (Sample sample{gst_app_sink_try_pull_sample(sink, kPatience)}) samples.push_back(sample);
  EXPECT_TRUE(gst_app_sink_is_eos(sink)) << name;
  return samples;
}

bool settles(const Pipeline& pipeline) {
  return gst_element_get_state(pipeline.get(), nullptr, nullptr, kPatience) ==
         GST_STATE_CHANGE_SUCCESS;
}

/// Makes the sink "out" say that it reads any stride and crop.
void accept_metas(const Pipeline& pipeline) {
  const auto answer = [](GstPad*, GstPadProbeInfo* info, gpointer) {
    if (GST_QUERY_TYPE(info->data) != GST_QUERY_ALLOCATION) return GST_PAD_PROBE_OK;
    for (const GType meta : {GST_VIDEO_META_API_TYPE, GST_VIDEO_CROP_META_API_TYPE})
      gst_query_add_allocation_meta(GST_QUERY(info->data), meta, nullptr);
    return GST_PAD_PROBE_HANDLED;
  };
  gst_pad_add_probe(pipeline.pad("out", "sink").get(), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, answer,
                    nullptr, nullptr);
}

Buffer cropped(Buffer frame, const Rect& area) {
  GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(frame.get());
  std::tie(crop->x, crop->y, crop->width, crop->height) =
      std::tie(area.x, area.y, area.width, area.height);
  return frame;
}

Buffer counting_frame(size_t bytes) {
  std::vector<uint8_t> items(bytes);
  std::iota(items.begin(), items.end(), 0);
  return buffer_of(items);
}

class Unbatch : public ElementTest {
 protected:
  /// Sources "a" and "b", as ids 0 and 7, whose frames end in the sinks "a_out" and "b_out".
  std::unique_ptr<Pipeline> two_sources(const std::string& elements = "",
                                        const std::string& more = "") const {
    auto pipeline = std::make_unique<Pipeline>(
        concat("cudabatch name=batch ", elements, " ! cudaunbatch name=u ",
               "appsrc name=a format=time ! batch.sink_0 appsrc name=b format=time ! batch.sink_7 ",
               "u.src_0 ! queue max-size-buffers=1 ! appsink name=a_out sync=false ",
               "u.src_7 ! queue max-size-buffers=1 ! appsink name=b_out sync=false ", more),
        GetParam());
    pipeline->play();
    return pipeline;
  }

  static void end(const Pipeline& pipeline) {
    pipeline.end("a");
    pipeline.end("b");
  }

  const std::string round_trip = "cudabatch batch-size=1 ! cudaunbatch";
  const std::string caps = video_caps("GRAY8", 4, 4);
  const Buffer frame = flat_frame(caps, {1});
};
TEST_ON_BOTH_BACKENDS(Unbatch);

TEST_P(Unbatch, EachSourceGetsItsOwnFramesCapsAndRows) {
  const auto pipeline = two_sources(
      "batch-size=3 ! cudaresize output=attach width=2 height=2 color=gray dtype=uint8 "
      "! cudatensorstats");
  const std::string other = video_caps("RGB", 8, 2);
  const auto level = [](int source, int i) { return 10 * source + i; };
  const auto picture = [&](int source, int i) {
    const int v = level(source, i);
    return flat_frame(source == 0 ? caps : other, {v, v, v});
  };
  for (int i = 0; i < 4; ++i) {
    pipeline->push(caps, at(10 * i, picture(0, i)), "a");
    pipeline->push(other, at(10 * i + 5, picture(7, i)), "b");
  }
  end(*pipeline);

  for (const auto& [source, sink] : {std::pair(0, "a_out"), std::pair(7, "b_out")}) {
    const std::vector<Sample> samples = drain(*pipeline, sink);
    ASSERT_EQ(samples.size(), 4);
    for (int i = 0; i < 4; ++i) {
      const Buffer buffer = buffer_in(samples[i]);
      const Ref own(gst_caps_from_string((source == 0 ? caps : other).c_str()));
      EXPECT_TRUE(gst_caps_is_subset(gst_sample_get_caps(samples[i].get()), own.get()));
      EXPECT_EQ(buffer->pts, (10 * i + (source == 0 ? 0 : 5)) * GST_MSECOND);
      EXPECT_EQ(items_of<uint8_t>(buffer), items_of<uint8_t>(picture(source, i)));
      EXPECT_THAT(values_of(buffer, "stats.max"), ElementsAre(level(source, i)));
      EXPECT_EQ(values_of(buffer, "image"), std::vector<double>(4, level(source, i)));
      const gst::SlotTable& slots = attached(buffer, "image").slots;
      ASSERT_EQ(slots->size(), 1);
      EXPECT_EQ(slots->front().source, source);
      EXPECT_EQ(slots->front().frame, i);
    }
  }
}

TEST_P(Unbatch, FramesKeepTheirRegionsWithARowForEach) {
  const auto pipeline = start(
      "cudabatch batch-size=3 ! cudaresize output=attach rois=true width=1 height=1 color=gray "
      "dtype=uint8 ! cudaunbatch ! cudatensorstats");
  const std::vector<std::vector<double>> regions = {{1}, {}, {2, 3}};
  for (const auto& columns : regions) {
    const Buffer counting = counting_frame(16);
    for (const double x : columns)
      gst_buffer_add_video_region_of_interest_meta(counting.get(), "face", x, 0, 1, 1);
    pipeline->push(caps, counting);
  }
  for (const auto& columns : regions) {
    const Buffer buffer = pipeline->pull();
    EXPECT_EQ(gst_buffer_get_n_meta(buffer.get(), GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE),
              columns.size());
    EXPECT_EQ(values_of(buffer, "stats.max"), columns);
  }
}

TEST_P(Unbatch, ATensorWithoutSlotsIsSplitByPlaceInTheBatch) {
  const auto pipeline = two_sources();
  const auto attach_scores = [](GstPad*, GstPadProbeInfo* info, gpointer) {
    static constexpr float kScores[] = {1, 2, 3, 4};
    const auto storage = std::make_shared<gst::Storage>(kScores, sizeof kScores, nullptr);
    gst::attach(GST_BUFFER(info->data), {"scores", {DType::float32, {2, 2}}, storage});
    gst::attach(GST_BUFFER(info->data), {"unrelated", {DType::float32, {4, 1}}, storage});
    return GST_PAD_PROBE_OK;
  };
  gst_pad_add_probe(pipeline->pad("u", "sink").get(), GST_PAD_PROBE_TYPE_BUFFER, attach_scores,
                    nullptr, nullptr);
  for (const char* source : {"a", "b"}) pipeline->push(caps, at(0, frame), source);
  end(*pipeline);
  const Buffer buffer = buffer_in(drain(*pipeline, "b_out").at(0));
  EXPECT_THAT(values_of(buffer, "scores"), ElementsAre(3, 4));
  EXPECT_EQ(gst::attached_tensors(buffer.get()).size(), 1);
}

TEST_P(Unbatch, FramesKeepTheirTimestampAndRunningTime) {
  for (const int64_t offset : {-2 * GST_SECOND, 3 * GST_SECOND}) {
    const auto pipeline = start(round_trip);
    gst_pad_set_offset(pipeline->pad("in", "src").get(), offset);
    pipeline->push(caps, at(5000, frame));
    pipeline->end();
    const Sample sample = drain(*pipeline, "out").at(0);
    EXPECT_EQ(buffer_in(sample)->pts, 5 * GST_SECOND);
    EXPECT_EQ(gst_segment_to_running_time(gst_sample_get_segment(sample.get()), GST_FORMAT_TIME,
                                          5 * GST_SECOND),
              5 * GST_SECOND + offset);
  }
}

TEST_P(Unbatch, FollowsNewCapsAndOrientations) {
  const auto pipeline = start(round_trip);
  int width = 4;
  for (const char* name : {"rotate-90", "flip-rotate-90", "flip-rotate-270", "rotate-0"}) {
    const std::string own = video_caps("I420", width += 6, 6);
    pipeline->tag_orientation(name);
    pipeline->push(own, flat_frame(own, {1, 2, 3}));
    EXPECT_EQ(gst_buffer_get_size(pipeline->pull().get()),
              gst_buffer_get_size(noise_frame(own).get()));
    EXPECT_THAT(pipeline->caps(), HasSubstr(concat("width=(int)", width, ',')));
    const Ref event(gst_pad_get_sticky_event(pipeline->pad("out", "sink").get(), GST_EVENT_TAG, 0));
    ASSERT_TRUE(event);
    GstTagList* tags = nullptr;
    const gchar* tagged = nullptr;
    gst_event_parse_tag(event.get(), &tags);
    gst_tag_list_peek_string_index(tags, GST_TAG_IMAGE_ORIENTATION, 0, &tagged);
    EXPECT_STREQ(tagged, name);
  }
}

TEST_P(Unbatch, GivesDefaultStridesToThoseWhoKnowNoOthers) {
  const Buffer padded = counting_frame(24);
  gsize offsets[GST_VIDEO_MAX_PLANES] = {0, 16};
  gint strides[GST_VIDEO_MAX_PLANES] = {8, 8};
  gst_buffer_add_video_meta_full(padded.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12, 4,
                                 2, 2, offsets, strides);
  const Buffer plain = convert(round_trip, video_caps("NV12", 4, 2), padded);
  EXPECT_THAT(items_of<uint8_t>(plain), ElementsAre(0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19));
  EXPECT_EQ(gst_buffer_get_video_meta(plain.get()), nullptr);
}

TEST_P(Unbatch, CropsForThoseWhoKnowNoCropMeta) {
  const auto pipeline = start(round_trip);
  pipeline->push(video_caps("NV12", 8, 4), cropped(counting_frame(48), {2, 2, 4, 2}));
  const Buffer planar = pipeline->pull();
  EXPECT_THAT(items_of<uint8_t>(planar),
              ElementsAre(18, 19, 20, 21, 26, 27, 28, 29, 42, 43, 44, 45));
  EXPECT_EQ(gst_buffer_get_video_crop_meta(planar.get()), nullptr);
  EXPECT_THAT(pipeline->caps(), HasSubstr("width=(int)4, height=(int)2"));

  pipeline->push(video_caps("YUY2", 4, 2), cropped(counting_frame(16), {2, 1, 2, 1}));
  EXPECT_THAT(items_of<uint8_t>(pipeline->pull()), ElementsAre(12, 13, 14, 15));
}

TEST_P(Unbatch, LeavesTheCropToThoseWhoKnowTheMeta) {
  const auto pipeline = start(round_trip);
  accept_metas(*pipeline);
  pipeline->push(caps, cropped(counting_frame(16), {1, 2, 3, 1}));
  const Buffer buffer = pipeline->pull();
  const Ref own(gst_caps_from_string(pipeline->caps().c_str()));
  const gst::VideoFrame result(buffer, std::make_shared<const gst::VideoFormat>(own.get()));
  EXPECT_EQ(result.visible, (Rect{1, 2, 3, 1}));
  EXPECT_EQ(gst::MappedFrame(result, GST_MAP_READ).data(0)[9], 9);
}

TEST_P(Unbatch, ASourceThatNeverSendsHoldsUpNoPreroll) {
  const auto pipeline = two_sources(
      "batch-size=8", "u.src_3 ! queue ! videoconvert ! appsink name=silent sync=false");
  for (int i = 0; i < 7; ++i) pipeline->push(caps, at(i, frame), "a");
  pipeline->push(caps, at(7, frame), "b");
  pipeline->push(caps, at(8, frame), "a");
  pipeline->push(caps, at(9, frame), "b");
  ASSERT_TRUE(settles(*pipeline));
  end(*pipeline);
  EXPECT_EQ(drain(*pipeline, "a_out").size(), 8);
  EXPECT_EQ(drain(*pipeline, "b_out").size(), 2);
  EXPECT_THAT(drain(*pipeline, "silent"), IsEmpty());
}

TEST_P(Unbatch, ASourceThatStartsLateGetsItsOwnCaps) {
  const auto pipeline = two_sources("batch-size=1");
  for (int i = 0; i < 8; ++i) pipeline->push(caps, at(100 * i, frame), "a");
  pipeline->push(caps, at(5000, frame), "b");
  end(*pipeline);
  EXPECT_EQ(drain(*pipeline, "a_out").size(), 8);
  const std::vector<Sample> late = drain(*pipeline, "b_out");
  ASSERT_EQ(late.size(), 1);
  EXPECT_THAT(gst::to_string(gst_sample_get_caps(late[0].get())), HasSubstr("GRAY8"));
}

TEST_P(Unbatch, NoFramesGiveEachPadAnEndOfStream) {
  const auto pipeline = two_sources();
  end(*pipeline);
  pipeline->wait_for_end();
  EXPECT_THAT(drain(*pipeline, "b_out"), IsEmpty());
}

TEST_P(Unbatch, PadsThatComeAndGoStopNoOther) {
  Pipeline pipeline(
      "cudabatch name=batch ! cudaunbatch name=u u.src_0 ! appsink name=out sync=false async=false "
      "appsrc name=a format=time ! batch.sink_0 appsrc name=b format=time ! batch.sink_7",
      GetParam());
  pipeline.play();
  const Ref sink(gst::take_floating(gst_pad_new("sink", GST_PAD_SINK)));
  gst_pad_set_chain_function(sink.get(), [](GstPad*, GstObject*, GstBuffer* buffer) {
    gst_buffer_unref(buffer);
    return GST_FLOW_EOS;
  });
  constexpr int kRounds = 200;
  for (int i = 0; i < kRounds; ++i) {
    for (const char* source : {"a", "b"}) pipeline.push(caps, at(i, frame), source);
    const Ref pad(gst_element_request_pad_simple(pipeline.element("u"), "src_7"));
    ASSERT_TRUE(pad);
    // By turns it is unlinked, flushing, and at its end.
    if (i % 3 != 0) gst_pad_link(pad.get(), sink.get());
    gst_pad_set_active(sink.get(), i % 3 == 2);
    if (i % 2 == 1) {
      ASSERT_TRUE(pipeline.pull());
    }
    gst_element_release_request_pad(pipeline.element("u"), pad.get());
  }
  end(pipeline);
  EXPECT_EQ(pipeline.pull_all().size(), kRounds / 2);
}

TEST_P(Unbatch, APadReleasedAmidItsEventsSendsNoFrameWithoutThem) {
  Pipeline pipeline(
      "cudabatch name=batch ! cudaunbatch name=u u.src_0 ! fakesink name=first async=false "
      "u.src_1 ! appsink name=out sync=false async=false "
      "appsrc name=a format=time ! batch.sink_0 appsrc name=b format=time ! batch.sink_1",
      GetParam());
  pipeline.play();
  for (const char* source : {"a", "b"}) {
    for (const int time : {0, 1}) pipeline.push(caps, at(time, frame), source);
  }
  ASSERT_TRUE(pipeline.pull());

  // Linked anew, the pad sends its events again as part of the next frame's push.
  const Ref<GstPad> pad = pipeline.pad("u", "src_0");
  const Ref<GstPad> sink = pipeline.pad("first", "sink");
  gst_pad_unlink(pad.get(), sink.get());
  for (const bool active : {false, true}) gst_pad_set_active(sink.get(), active);
  gst_pad_link(pad.get(), sink.get());
  struct Meeting {
    Pipeline& pipeline;
    std::latch amid_events{1};
    std::latch events_are_gone{1};
    Buffer others_frame;
  } meeting{pipeline};
  const auto hold = [](GstPad*, GstPadProbeInfo*, gpointer data) {
    static_cast<Meeting*>(data)->amid_events.count_down();
    static_cast<Meeting*>(data)->events_are_gone.wait();
    return GST_PAD_PROBE_REMOVE;
  };
  gst_pad_add_probe(sink.get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, hold, &meeting, nullptr);
  end(pipeline);
  meeting.amid_events.wait();

  const auto go_on = +[](GstPad*, GParamSpec*, Meeting* met) {
    met->events_are_gone.count_down();
    met->others_frame = met->pipeline.pull();
  };
  g_signal_connect(pad.get(), "notify::caps", G_CALLBACK(go_on), &meeting);
  // GStreamer's warning of data before a segment is fatal here.
  gst_element_release_request_pad(pipeline.element("u"), pad.get());
  EXPECT_TRUE(meeting.others_frame);
}

TEST_P(Unbatch, SeeksAndRestarts) {
  Pipeline pipeline(
      "cudabatch name=batch ! cudaunbatch name=u "
      "videotestsrc ! video/x-raw,format=NV12,width=16,height=16,framerate=10/1 ! batch.sink_0 "
      "videotestsrc ! video/x-raw,format=RGB,width=8,height=8,framerate=5/1 ! batch.sink_1 "
      "u.src_0 ! queue ! fakesink u.src_1 ! queue ! appsink name=out u.src_2 ! queue ! fakesink",
      GetParam());
  const auto prerolled_time = [&] {
    require(settles(pipeline), "the pipeline does not preroll");
    const Sample sample(gst_app_sink_pull_preroll(GST_APP_SINK(pipeline.element("out"))));
    return gst_segment_to_stream_time(gst_sample_get_segment(sample.get()), GST_FORMAT_TIME,
                                      buffer_in(sample)->pts);
  };
  for (int run = 0; run < 2; ++run) {
    gst_element_set_state(pipeline.get(), GST_STATE_PAUSED);
    EXPECT_EQ(prerolled_time(), 0);
    for (const GstClockTime time : {7 * GST_SECOND, 2 * GST_SECOND}) {
      ASSERT_TRUE(
          gst_element_seek_simple(pipeline.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, time));
      EXPECT_EQ(prerolled_time(), time);
    }
    pipeline.stop();
  }
}

TEST_P(Unbatch, NamesWhatIsWrong) {
  EXPECT_THAT(error_of(round_trip + " ! video/x-raw,format=RGB", caps, frame),
              HasSubstr("what follows src_0 does not take video/x-raw, format=(string)GRAY8"));
  EXPECT_THAT(error_of("cudaunbatch", "video/x-frame-batch,batch-size=2", frame),
              HasSubstr("must come from cudabatch"));
}

class UnbatchOnGpu : public Unbatch {
 protected:
  const std::string nv12 = video_caps("NV12", 64, 48);
  const std::string in_cuda = " ! video/x-raw(memory:CUDAMemory)";
};
TEST_ON_CUDA(UnbatchOnGpu);

TEST_P(UnbatchOnGpu, UploadedFramesLeaveInCudaMemoryWhereThatIsTaken) {
  const Buffer noise = noise_frame(nv12);
  EXPECT_TRUE(gst::cuda_origin(convert(round_trip + in_cuda, nv12, noise).get()));
  EXPECT_EQ(items_of<uint8_t>(convert(round_trip + in_cuda + " ! " + round_trip, nv12, noise)),
            items_of<uint8_t>(noise));
}

TEST_P(UnbatchOnGpu, CropsInCudaMemory) {
  const Buffer plain =
      convert(round_trip + in_cuda + " ! identity drop-allocation=true ! " + round_trip,
              video_caps("NV12", 8, 4), cropped(counting_frame(48), {2, 2, 4, 2}));
  EXPECT_THAT(items_of<uint8_t>(plain),
              ElementsAre(18, 19, 20, 21, 26, 27, 28, 29, 42, 43, 44, 45));
}

TEST_P(UnbatchOnGpu, CudaMemoryIsNotCopied) {
  const Buffer on_gpu = convert(round_trip + in_cuda, nv12, noise_frame(nv12));
  // A copy shares the memory, and belongs to no pool that cudabatch would have to spare.
  const Buffer unpooled(gst_buffer_copy(on_gpu.get()));
  if (GstParentBufferMeta* tie = gst_buffer_get_parent_buffer_meta(unpooled.get())) {
    gst_buffer_remove_meta(unpooled.get(), &tie->parent);
  }
  const Buffer result = convert(
      round_trip + in_cuda,
      "video/x-raw(memory:CUDAMemory),format=NV12,width=64,height=48,framerate=30/1", unpooled);
  EXPECT_EQ(gst_buffer_peek_memory(result.get(), 0), gst_buffer_peek_memory(unpooled.get(), 0));
}

}  // namespace
}  // namespace cudatensor::test
