#include "kernels/resize/placement.hpp"

#include "tests/support/backend.hpp"

namespace cudatensor::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

constexpr Fit kLetterbox{.keep_ratio = true, .keep_center = true};

Frame frame_of(int width, int height) { return {.picture = {.size = {width, height}}}; }

std::array<double, 2> apply(const Affine& m, double x, double y) {
  return {m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5]};
}

TEST(Placement, LetterboxesAndMapsBack) {
  const Placement hd = place(frame_of(1920, 1080), {640, 640}, kLetterbox);
  EXPECT_EQ(hd.content, (Rect{0, 140, 640, 360}));
  EXPECT_THAT(hd.to_frame, ElementsAre(3, 0, 0, 0, 3, -420));

  const Placement odd = place(frame_of(3775, 1571), {1280, 1280}, kLetterbox);
  EXPECT_EQ(odd.content, (Rect{0, 373, 1280, 533}));
  EXPECT_THAT(apply(odd.to_frame, 0, 373), Pointwise(DoubleNear(1e-9), {0, 0}));
  EXPECT_THAT(apply(odd.to_frame, 1280, 906), Pointwise(DoubleNear(1e-9), {3775, 1571}));
}

TEST(Placement, RoundsTheContentAsAsked) {
  const auto height = [](int w, int h, Rounding rounding) {
    return place(frame_of(w, h), {640, 640}, {.keep_ratio = true, .rounding = rounding})
        .content.height;
  };
  EXPECT_EQ(height(1366, 768, Rounding::nearest), 360);
  EXPECT_EQ(height(2688, 1520, Rounding::nearest), 362);
  EXPECT_EQ(height(1366, 768, Rounding::floor), 359);
  EXPECT_EQ(height(2688, 1520, Rounding::floor), 361);
  EXPECT_EQ(height(1280, 721, Rounding::nearest), 360);
  EXPECT_EQ(height(1280, 723, Rounding::nearest), 362);
  EXPECT_EQ(height(16384, 1, Rounding::floor), 1);
}

TEST(Placement, FollowsTheShownShape) {
  Frame wide = frame_of(704, 480);
  wide.pixel_aspect = 40.0 / 33;
  EXPECT_EQ(place(wide, {640, 640}, kLetterbox).content, (Rect{0, 140, 640, 360}));
  EXPECT_EQ(complete_size({0, 360}, wide), (Size{640, 360}));

  Frame upright = frame_of(1920, 1080);
  upright.orientation = {.mirror_y = true, .transpose = true};
  EXPECT_EQ(place(upright, {640, 640}, kLetterbox).content, (Rect{140, 0, 360, 640}));
  EXPECT_EQ(complete_size({360, 0}, upright), (Size{360, 640}));
  EXPECT_EQ(complete_size({0, 0}, upright), (Size{1080, 1920}));
}

TEST(Placement, FitsTheSurroundAndPadsWhereItLeavesThePicture) {
  Frame corner = frame_of(100, 100);
  corner.crop = {0, 0, 30, 10};
  corner.surround = {-10, -10, 40, 20};
  const Placement stretched = place(corner, {80, 80}, {});
  EXPECT_EQ(stretched.content, (Rect{20, 40, 60, 40}));
  EXPECT_THAT(apply(stretched.to_frame, 0, 0), ElementsAre(-10, -10));
  EXPECT_EQ(place(corner, {80, 80}, kLetterbox).content, (Rect{20, 40, 60, 20}));

  corner.orientation = {.mirror_y = true, .transpose = true};
  const Placement turned = place(corner, {80, 80}, {});
  EXPECT_EQ(turned.content, (Rect{0, 20, 40, 60}));
  EXPECT_THAT(apply(turned.to_frame, 80, 0), ElementsAre(-10, -10));

  corner.surround = {1, 0, 40, 20};
  EXPECT_THAT([&] { place(corner, {80, 80}, {}); }, FailsWith("not within its surround"));
}

TEST(Placement, CanRefuseToEnlarge) {
  const Fit fit{.keep_ratio = true, .keep_center = true, .upscale = false};
  EXPECT_EQ(place(frame_of(100, 51), {640, 640}, fit).content, (Rect{270, 294, 100, 51}));
}

TEST(Placement, ScalesTheShortSideAndCropsTheCentre) {
  const Placement placement = place(frame_of(640, 427), {224, 224}, {.short_side = 256});
  EXPECT_EQ(placement.scaled, (Rect{-80, -16, 383, 256}));
  EXPECT_EQ(placement.content, (Rect{0, 0, 224, 224}));
  EXPECT_EQ(place(frame_of(100, 200), {224, 224}, {.short_side = 101}).content,
            (Rect{61, 11, 101, 202}));
}

TEST(Placement, RefusesACropOutsideThePicture) {
  Frame frame = frame_of(100, 100);
  frame.crop = Rect{90, 0, 20, 20};
  EXPECT_THAT(([&] { place(frame, {10, 10}, {}); }), FailsWith("crop 90,0,20,20"));
}

}  // namespace
}  // namespace cudatensor::test
