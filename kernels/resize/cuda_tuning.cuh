// How the resize is cut into blocks. The figures are the best of those tried on an H100.
#pragma once

namespace cudatensor::resizing {

// A tile is kWidth wide. Its height is halved, from kMaxHeight down to kMinHeight, until its canvas
// or patch is no larger than kMaxSharedBytes and each multiprocessor gets kMinBlocks.
// kBlocksPerMultiprocessor is how many of them should run at once, which limits the registers.
struct TileTuning {
  static constexpr int kMaxSharedBytes = 14 << 10;
  static constexpr int kMinBlocks = 8;
  static constexpr bool kMapsTones = false;
  static constexpr bool kMaySkip = false;  // Frames that are left out.
};

template <class Tuning>
struct ForTones : Tuning {
  static constexpr int kBlocksPerMultiprocessor = 4;
  static constexpr bool kMapsTones = true;
};

struct PairTuning : TileTuning {
  static constexpr int kWidth = 64;
  static constexpr int kMinHeight = 8;
  static constexpr int kMaxHeight = 32;
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerMultiprocessor = 8;
  static constexpr int kTaps = 2;
  static constexpr int kBlendedRows = 2;   // The pixels whose loads a thread has in flight.
  static constexpr int kCopiedRows = 4;    // The same, where one sample makes a pixel or its luma.
  static constexpr int kBlendedAhead = 1;  // The groups of such pixels that the L2 is asked for.
  static constexpr int kCopiedAhead = 1;
  static constexpr int kRowsPerPrefetch = 4;
  static constexpr double kSlideBelowRatio = 1.5;  // Of the frame's rows to the image's.
};

struct CubicTuning : PairTuning {
  static constexpr int kBlocksPerMultiprocessor = 6;
  static constexpr int kTaps = 4;
  static constexpr int kBlendedRows = 1;
  static constexpr int kCopiedRows = 8;
  static constexpr double kSlideBelowRatio = 3.5;
};

// Triplets need fewer addresses, which leaves registers for more blocks or more loads.
template <class Tuning>
struct ForTriplets : Tuning {
  static constexpr int kBlocksPerMultiprocessor = 8;
};

template <>
struct ForTriplets<PairTuning> : PairTuning {
  static constexpr int kWidth = 128;
  static constexpr int kMaxHeight = 16;
  static constexpr int kBlocksPerMultiprocessor = 9;
  static constexpr int kBlendedAhead = 2;
  static constexpr int kCopiedRows = 8;
  static constexpr int kCopiedAhead = 0;
};

// For a ByteScaler, which slides where the Tuning does.
template <class Tuning>
struct ForBytes : Tuning {
  static constexpr bool kIsCubic = Tuning::kTaps == 4;
  static constexpr int kWidth = 128;
  static constexpr int kMinHeight = 5;
  static constexpr int kMaxHeight = 40;
  static constexpr int kThreads = 96;
  static constexpr int kBlocksPerMultiprocessor = kIsCubic ? 8 : 13;
  static constexpr int kMaxSharedBytes = (kIsCubic ? 28 : 14) << 10;
  static constexpr int kUnrolledRows = kIsCubic ? 4 : 1;
  static constexpr int kBands = 1;
  static constexpr int kBandPitch = 1536;  // At most.
  static constexpr int kBandRows = 0;      // As many as the tile reads.
};

// For a ByteScaler at ratios whose patch would leave room for only a low tile. Its tiles' height is
// a multiple of kMinHeight that lets all of them run at once, if there is one up to kMaxHeight.
struct BandedTuning : ForBytes<PairTuning> {
  static constexpr double kSlideBelowRatio = 2.01;  // Past 2, three threads share a bank.
  static constexpr int kMinHeight = 8;
  static constexpr int kMaxHeight = 48;
  static constexpr int kHeightOfManyWaves = 24;
  static constexpr int kBlocksPerMultiprocessor = 10;
  static constexpr int kBands = 2;
  static constexpr int kBandPitch = 800;
  static constexpr int kBandRows = 6;
};

struct WindowTuning : TileTuning {
  static constexpr bool kMaySkip = true;
  static constexpr int kWidth = 32;
  static constexpr int kMinHeight = 16;
  static constexpr int kMaxHeight = kMinHeight;
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerMultiprocessor = 5;
  static constexpr int kChunkWords = 384;  // The length of a line in shared memory.
  static constexpr int kRowsInFlight = 5;
};

// For frames that shrink little, such as photos and regions. Their lines are short, and to set up
// a tile is most of its work.
struct MildWindowTuning : WindowTuning {
  static constexpr double kBelowRatio = 3;  // The batch's mean.
  static constexpr int kFromBlocks = 4;     // Of WindowTuning's, for each multiprocessor.
  static constexpr int kMinHeight = 32;
  static constexpr int kMaxHeight = kMinHeight;
  static constexpr int kBlocksPerMultiprocessor = 6;
  static constexpr int kChunkWords = 96;
  static constexpr int kRowsInFlight = 4;
};

// For when WindowTuning's tiles are too few to fill the card: few frames, or small images.
struct SmallWindowTuning : WindowTuning {
  static constexpr int kBelowBlocks = 2;  // Of WindowTuning's, for each multiprocessor.
  static constexpr int kWidth = 16;
  static constexpr int kMinHeight = 8;
  static constexpr int kMaxHeight = kMinHeight;
  static constexpr int kBlocksPerMultiprocessor = 6;
  static constexpr int kChunkWords = 768;
};

// Its tiles are square.
struct ProductTuning : TileTuning {
  static constexpr bool kMaySkip = true;
  static constexpr bool kHasWholePieces = false;
  static constexpr float kFromRatio = 2;  // Below it, to set up the weights is most of the work.
  static constexpr int kWidth = 32;
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerMultiprocessor = 4;
  static constexpr int kMaxStretches = 4;          // That a warp has in flight, of a dense plane.
  static constexpr int kMaxTableBytes = 32 << 10;  // What the canvas leaves of 48 KiB.
  static constexpr int kAhead = 0;                 // The groups of rows that the L2 is asked for.
};

// For rows that are aligned, as decoders give them. It has no registers to spare for other loads.
struct WholeProductTuning : ProductTuning {
  static constexpr bool kHasWholePieces = true;
};

// For when ProductTuning's tiles are too few to fill the card.
struct SmallProductTuning : ProductTuning {
  static constexpr int kBelowBlocks = 1;  // Of ProductTuning's, for each multiprocessor.
  static constexpr int kWidth = 16;
  static constexpr int kAhead = 4;
};

}  // namespace cudatensor::resizing
