#include "gst/elements/output/overlay/painter.hpp"

#include <bit>

namespace cudatensor::gst {
namespace {

using Images = Tensor<uint8_t, 4>;

// A blurred object is stretched from so few pixels a side, which show no face and no letter.
constexpr int kBlurredSide = 5;

// The room is rounded up, so that the pool sees few sizes.
Images temporary_images(size_t count, const Size& size, Job& job) {
  const auto storage = job.allocate_temporary(std::bit_ceil(count) * 3 * size.width * size.height);
  return {reinterpret_cast<uint8_t*>(storage->data()),
          {static_cast<int64_t>(count), 3, size.height, size.width}};
}

// All the pixels of `content` that the box touches.
Rect covered_by(const Box& box, const Rect& content) {
  const auto x = [&](double share) {
    return content.x + std::clamp(share, 0.0, 1.0) * content.width;
  };
  const auto y = [&](double share) {
    return content.y + std::clamp(share, 0.0, 1.0) * content.height;
  };
  return Box{std::floor(x(box.left)), std::floor(y(box.top)), std::ceil(x(box.right)),
             std::ceil(y(box.bottom))}
      .rounded();
}

Rect moved(const Rect& rect, const Rect& by) {
  return {rect.x + by.x, rect.y + by.y, rect.width, rect.height};
}

}  // namespace

Frame view_of(const Shot& shot) {
  return {.picture = {.size = shot.frame->stored},
          .crop = shot.frame->visible,
          .orientation = shot.turn,
          .pixel_aspect = shot.frame->format->pixel_aspect()};
}

void Painter::begin(const Size& size, const std::vector<Move>& moves, Job& job) {
  const auto before = std::exchange(canvas_, {{3, size.height, size.width}, job.stream()});
  zero_bytes(canvas_.data(), canvas_.count(), job.stream());
  Drawing drawing;
  for (const auto& [from, to] : moves) {
    if (from.empty()) continue;
    drawing.picture(
        to,
        before.view().slice(1, from.y, from.y + from.height).slice(2, from.x, from.x + from.width));
  }
  finish(drawing, job);
}

void Painter::paint(std::span<const Shot* const> shots, std::span<const Rect> places,
                    bool antialias, Job& job) {
  if (shots.empty() || places.front().empty()) return;
  const Size cell = places.front().size();
  const ResizeOptions options{
      .fit = {.keep_ratio = true, .keep_center = true}, .antialias = antialias, .tone_map = true};
  const bool is_whole = cell == size();
  const Images images = is_whole ? Images(canvas_.data(), {1, 3, cell.height, cell.width})
                                 : temporary_images(shots.size(), cell, job);
  std::vector<Frame> frames;
  for (const Shot* shot : shots)
    frames.emplace_back(view_of(*shot)).picture = job.read(*shot->frame);
  resize(frames, images, options, job.stream());

  Drawing drawing;
  std::vector<Rect> contents;
  std::vector<Frame> secrets;
  std::vector<Rect> covers;
  for (int64_t i = 0; i < std::ssize(shots); ++i) {
    if (!is_whole) drawing.picture(places[i], images[i]);
    contents.push_back(place(frames[i], cell, options.fit).content);
    for (const Mark& mark : shots[i]->marks) {
      const Rect area = mark.is_blurred ? covered_by(mark.box, contents[i]) : Rect{};
      if (area.empty()) continue;
      secrets.push_back({as_picture(images[i]), area});
      covers.push_back(moved(area, places[i]));
    }
  }
  if (!secrets.empty()) {
    const Images small = temporary_images(secrets.size(), {kBlurredSide, kBlurredSide}, job);
    resize(secrets, small, {.antialias = true}, job.stream());
    for (int64_t i = 0; i < small.size(0); ++i) drawing.picture(covers[i], small[i]);
  }
  for (size_t i = 0; i < shots.size(); ++i) {
    Annotator(drawing, lettering_, moved(contents[i], places[i])).annotate(*shots[i]);
    Annotator(drawing, lettering_, places[i]).caption(shots[i]->caption);
  }
  finish(drawing, job);
}

void Painter::mark(const Rect& place, const std::string& notice, const std::string& caption,
                   Job& job) {
  Drawing drawing;
  Annotator annotator(drawing, lettering_, place);
  annotator.notice(notice);
  annotator.caption(caption);
  finish(drawing, job);
}

void Painter::finish(const Drawing& drawing, Job& job) {
  drawing.draw_on(canvas_.view(), lettering_.sheet(), job.stream());
  lettering_.make_room();
}

void Painter::show_in(const VideoFrame& video, Job& job) const {
  resize({as_picture(canvas_.view())}, job.write(video), {.method = Method::nearest}, job.stream());
}

}  // namespace cudatensor::gst
