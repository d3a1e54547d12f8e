/* libgstcudatensor-1.0: the tensors of a cudatensor pipeline, for applications and other elements.
 *
 * - A function that can fail takes a GError, and gives FALSE or NULL.
 * - Any thread may call any function. Each leaves the thread's current CUDA context as it was.
 * - Only those that say so wait for the GPU.
 * - A `stream` is a CUstream or cudaStream_t of the tensor's context, or of its GPU's primary one.
 *   CUDA's default streams (0, 1 and 2) are those of the tensor's context if that is current, and
 *   otherwise the primary context's. For a tensor on the host, the stream is ignored.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

struct DLManagedTensor;
struct DLManagedTensorVersioned;

#define GST_CUDA_TENSOR_ERROR (gst_cuda_tensor_error_quark())
GQuark gst_cuda_tensor_error_quark(void);

typedef enum {
  GST_CUDA_TENSOR_ERROR_FAILED,    /* None of the others, such as a lack of host memory. */
  GST_CUDA_TENSOR_ERROR_INVALID,   /* The arguments or the data are at fault. */
  GST_CUDA_TENSOR_ERROR_NOT_FOUND, /* The buffer has no such tensor or frame. */
  GST_CUDA_TENSOR_ERROR_CUDA,      /* A GPU is missing, full or has failed. */
} GstCudaTensorError;

/* ---- Tensors ---- */

/* A counted handle to a dense, read-only tensor in C order. It keeps the bytes valid and unchanged,
 * after its buffer and its pipeline have gone too, and does not keep the buffer from being
 * writable. While it is held, its memory counts against the `max-memory` of the element that made
 * it. Pointers that it gives are valid for as long as it is. */
typedef struct GstCudaTensor GstCudaTensor;

#define GST_TYPE_CUDA_TENSOR (gst_cuda_tensor_get_type())
GType gst_cuda_tensor_get_type(void);

GstCudaTensor* gst_cuda_tensor_ref(GstCudaTensor* tensor);
void gst_cuda_tensor_unref(GstCudaTensor* tensor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstCudaTensor, gst_cuda_tensor_unref)

/* The tensor of that name: one that is attached, one in a GstTensorMeta, or the payload, which
 * "payload" always names. NULL names "image" if that is attached, else the payload. Video and frame
 * batches have no payload here.
 *
 * `caps` are the stream's. They may be NULL unless the payload is plain bytes, as from appsrc.
 * Unref the result. */
GstCudaTensor* gst_cuda_tensor_find(GstBuffer* buffer, const GstCaps* caps, const gchar* name,
                                    GError** error);

/* All that find() can give: the payload first, then the others in the order of their attaching.
 * g_ptr_array_unref() also unrefs them. */
GPtrArray* gst_cuda_tensor_list(GstBuffer* buffer, const GstCaps* caps, GError** error);

/* A tensor with no items, and one slot for each frame that the buffer holds or that its tensor was
 * made from. Those are the image's slots, unless the image is of regions. It has no slots if none
 * of our elements has seen the buffer yet. Unref the result. */
GstCudaTensor* gst_cuda_tensor_find_frames(GstBuffer* buffer, GError** error);

typedef enum {
  GST_CUDA_TENSOR_INT8,
  GST_CUDA_TENSOR_UINT8,
  GST_CUDA_TENSOR_INT16,
  GST_CUDA_TENSOR_UINT16,
  GST_CUDA_TENSOR_INT32,
  GST_CUDA_TENSOR_UINT32,
  GST_CUDA_TENSOR_INT64,
  GST_CUDA_TENSOR_UINT64,
  GST_CUDA_TENSOR_FLOAT16,
  GST_CUDA_TENSOR_BFLOAT16,
  GST_CUDA_TENSOR_FLOAT32,
  GST_CUDA_TENSOR_FLOAT64,
} GstCudaTensorDType;

/* As in caps, such as "float32". NULL for a number that is no type. */
const gchar* gst_cuda_tensor_dtype_get_name(GstCudaTensorDType dtype);

/* The device number of a tensor in host memory. */
#define GST_CUDA_TENSOR_HOST (-1)

/* "payload" for a payload with no name of its own; empty for a tensor that you made. */
const gchar* gst_cuda_tensor_get_name(const GstCudaTensor* tensor);
GstCudaTensorDType gst_cuda_tensor_get_dtype(const GstCudaTensor* tensor);

/* From 1 to 8. */
guint gst_cuda_tensor_get_n_dims(const GstCudaTensor* tensor);
const gint64* gst_cuda_tensor_get_dims(const GstCudaTensor* tensor);

/* In bytes. */
gsize gst_cuda_tensor_get_size(const GstCudaTensor* tensor);

/* The GPU's number, or GST_CUDA_TENSOR_HOST. */
gint gst_cuda_tensor_get_device(const GstCudaTensor* tensor);

/* A CUcontext; NULL on the host. */
gpointer gst_cuda_tensor_get_cuda_context(const GstCudaTensor* tensor);

/* The items of a tensor such as argsort.labels are indices into this many labels; else 0. */
gsize gst_cuda_tensor_get_n_labels(const GstCudaTensor* tensor);

/* NULL for an index past the last label. */
const gchar* gst_cuda_tensor_get_label(const GstCudaTensor* tensor, gsize index);

/* ---- Images ---- */

typedef enum {
  GST_CUDA_TENSOR_LAYOUT_NONE, /* The tensor is not an image. */
  GST_CUDA_TENSOR_LAYOUT_NCHW,
  GST_CUDA_TENSOR_LAYOUT_NHWC,
} GstCudaTensorLayout;

typedef enum {
  GST_CUDA_TENSOR_COLOR_NONE,
  GST_CUDA_TENSOR_COLOR_RGB,
  GST_CUDA_TENSOR_COLOR_BGR,
  GST_CUDA_TENSOR_COLOR_GRAY,
} GstCudaTensorColor;

GstCudaTensorLayout gst_cuda_tensor_get_layout(const GstCudaTensor* tensor);
GstCudaTensorColor gst_cuda_tensor_get_color(const GstCudaTensor* tensor);

/* What the lowest and the highest level of an image's channel are stored as. */
gboolean gst_cuda_tensor_get_range(const GstCudaTensor* tensor, guint channel, gdouble* low,
                                   gdouble* high, GError** error);

/* ---- Reading ---- */

/* The bytes on the host. Waits until they are written; a GPU's are copied at the first call. */
gconstpointer gst_cuda_tensor_get_host_data(GstCudaTensor* tensor, GError** error);

/* The bytes on the tensor's own device, where they may not be written yet. Queue your work on them
 * between begin_read() and end_read(). */
gconstpointer gst_cuda_tensor_get_data(const GstCudaTensor* tensor);

/* Orders what is queued on `stream` from now on after the writing of the tensor. */
gboolean gst_cuda_tensor_begin_read(GstCudaTensor* tensor, gpointer stream, GError** error);

/* Keeps the memory from being reused or freed until what is queued on `stream` by now has ended.
 * The tensor may then be dropped, and the stream destroyed, at once. */
gboolean gst_cuda_tensor_end_read(GstCudaTensor* tensor, gpointer stream, GError** error);

/* ---- Slots ---- */

typedef struct {
  gint x, y, width, height;
} GstCudaTensorRect;

/* In continuous pixels: pixel (0, 0) spans 0 to 1. */
typedef struct {
  gdouble left, top, right, bottom;
} GstCudaTensorBox;

/* Where one row of a tensor came from. Later versions add fields at the end, so start from
 * GST_CUDA_TENSOR_SLOT_INIT: no more than `struct_size` bytes are ever read or written. */
typedef struct {
  gsize struct_size;
  const gchar* name;         /* The source's; NULL if unknown. Its tensor or buffer owns it. */
  gint source;               /* The source's id, or GST_CUDA_TENSOR_NO_SOURCE. */
  gboolean discont;          /* A gap precedes this frame. */
  gint64 frame;              /* Counted for each source from 0, by the first element to see it. */
  GstClockTime pts;          /* The frame's own, or GST_CLOCK_TIME_NONE. */
  GstClockTime running_time; /* Of `pts`, or GST_CLOCK_TIME_NONE. */
  gint64 time;               /* Of arrival, in microseconds since 1970, UTC; 0 if unknown. */

  /* Which of the fields below are known. The others are zero. */
  gboolean has_size, has_content, has_to_frame, has_region;

  gint width, height;        /* The frame's size. */
  GstCudaTensorRect content; /* The picture's place in the image. */
  gdouble to_frame[6];       /* Takes (x, y) of the image to (ax + by + c, dx + ey + f). */
  GstCudaTensorRect region;  /* With `rois`, as it was asked for. */
  gint64 region_id;

  GstClockTime position;     /* In its file, from the first frame; or GST_CLOCK_TIME_NONE. */
  const gchar* region_label; /* NULL if it has none. Its tensor owns it. */
  gboolean region_is_object; /* `region_id` is then the object's place in its frame's list. */

  gint64 captured; /* As `time`, by the camera's own clock; 0 if unknown. */
} GstCudaTensorSlot;

#define GST_CUDA_TENSOR_NO_SOURCE (-1)

#define GST_CUDA_TENSOR_SLOT_INIT \
  { .struct_size = sizeof(GstCudaTensorSlot) }

/* How many rows, from the first on, are valid. A tensor with no slot table has a slot for each row,
 * or one if it has a single axis: from source 0, with the row's number as its frame. */
guint gst_cuda_tensor_get_n_slots(const GstCudaTensor* tensor);
gboolean gst_cuda_tensor_get_slot(const GstCudaTensor* tensor, guint index, GstCudaTensorSlot* slot,
                                  GError** error);

/* A tensor with no items and with these slots of `tensor`, in this order. Make it the `input` of a
 * result that has rows for only some slots, or several for one. The rows of one frame must be next
 * to one another. Unref the result. */
GstCudaTensor* gst_cuda_tensor_select_slots(const GstCudaTensor* tensor, const guint* indices,
                                            guint n_indices, GError** error);

/* The frames of a frame batch, whatever tensors it has; 0 for any other buffer. */
guint gst_cuda_tensor_batch_get_n_frames(GstBuffer* batch);
gboolean gst_cuda_tensor_batch_get_slot(GstBuffer* batch, guint index, GstCudaTensorSlot* slot,
                                        GError** error);

/* Takes `box` from the image's pixels to the frame's, whatever the crop, turn and padding. It is
 * not clipped to the frame. Fails if the slot has no `to_frame`. */
gboolean gst_cuda_tensor_slot_map_box(const GstCudaTensorSlot* slot, GstCudaTensorBox* box,
                                      GError** error);

/* ---- Making tensors ---- */

/* A tensor in your own memory, dense and in C order, with no copy. On a GPU, its bytes must be
 * written by what is queued on `stream` by now; the stream is not used after the call.
 *
 * `input`, which may be NULL, is the tensor that it was computed from. The new one gets its slots,
 * provided that it has as many rows as `input` has rows, or valid slots. Otherwise it belongs to no
 * source, and the first element that reads it warns. With one axis and an input of one row, it
 * becomes [1,C]. To work in a context other than the primary one, give an `input` that is in it.
 *
 * `release`, which may be NULL, is called with `user_data` once nobody holds the tensor and all GPU
 * work on it has ended. That happens on a thread of the library's, with no lock held, so it may
 * block or take Python's GIL. On failure it is not called. */
GstCudaTensor* gst_cuda_tensor_new_wrapped(gconstpointer data, GstCudaTensorDType dtype,
                                           guint n_dims, const gint64* dims, gint device,
                                           gpointer stream, const GstCudaTensor* input,
                                           GDestroyNotify release, gpointer user_data,
                                           GError** error);

/* Waits until each tensor that has been dropped so far has had its `release` or deleter called.
 * Call it before what they need goes away, such as the interpreter, and without the locks that
 * they take. */
void gst_cuda_tensor_wait_for_releases(void);

/* ---- DLPack ---- */

/* As new_wrapped(), with the deleter as `release`. On failure `managed` is still yours. It must be
 * contiguous, and on the CPU or a CUDA device; a scalar becomes [1]. */
GstCudaTensor* gst_cuda_tensor_from_dlpack(struct DLManagedTensorVersioned* managed,
                                           gpointer stream, const GstCudaTensor* input,
                                           GError** error);
GstCudaTensor* gst_cuda_tensor_from_dlpack_legacy(struct DLManagedTensor* managed, gpointer stream,
                                                  const GstCudaTensor* input, GError** error);

/* A stream in a GPU's primary context that lasts as long as the process and does no work. Give it
 * to a producer that asks for its consumer's stream, as `__dlpack__` does, and then to
 * from_dlpack(). */
gpointer gst_cuda_tensor_get_import_stream(gint device, GError** error);

typedef enum {
  /* On the tensor's own device. The export calls begin_read() on `stream` and the deleter calls
   * end_read(), so the stream must last until then. */
  GST_CUDA_TENSOR_EXPORT_ON_STREAM,
  /* On the tensor's own device, and the ordering is left to you: DLPack's stream -1. */
  GST_CUDA_TENSOR_EXPORT_UNORDERED,
  /* The bytes of get_host_data(), which waits for them. */
  GST_CUDA_TENSOR_EXPORT_ON_HOST,
  /* As ON_STREAM, for a stream that may be destroyed before the deleter is called. The memory is
   * reused once all work that its context has by then has ended; a thread of the library's waits
   * for that. */
  GST_CUDA_TENSOR_EXPORT_ON_BRIEF_STREAM,
} GstCudaTensorExport;

/* DLPack 1.0, flagged as read-only, and the struct from before it. Each holds the tensor until its
 * deleter is called, which any thread may do. */
struct DLManagedTensorVersioned* gst_cuda_tensor_to_dlpack(GstCudaTensor* tensor,
                                                           GstCudaTensorExport how, gpointer stream,
                                                           GError** error);
struct DLManagedTensor* gst_cuda_tensor_to_dlpack_legacy(GstCudaTensor* tensor,
                                                         GstCudaTensorExport how, gpointer stream,
                                                         GError** error);

/* ---- Adding to a buffer ---- */

/* Takes your reference, and gives one to the buffer itself if that is writable, or else to a copy
 * that shares its memory. Unlike gst_buffer_make_writable(), it keeps upstream's pool from
 * discarding that memory. In a pad probe, store the result in GST_PAD_PROBE_INFO_DATA(info). */
GstBuffer* gst_cuda_tensor_make_meta_writable(GstBuffer* buffer) G_GNUC_WARN_UNUSED_RESULT;

/* Attaches the tensor to a writable buffer, in place of any of that name. You keep your
 * reference. */
gboolean gst_cuda_tensor_attach(GstBuffer* buffer, const gchar* name, const GstCudaTensor* tensor,
                                GError** error);

/* Adds a GstVideoRegionOfInterestMeta, which a later `cudaresize rois=true` gives a slot. `box` is
 * in the frame's pixels, and its edges are rounded to the nearest, and a slot gives it back so.
 * Other elements see it cut off at 0. `label` may be NULL.
 *
 * The buffer must be writable. In a frame batch, the region goes on the frame that `slot` came
 * from; for a video buffer `slot` may be NULL. */
gboolean gst_cuda_tensor_add_region(GstBuffer* buffer, const GstCudaTensorSlot* slot,
                                    const GstCudaTensorBox* box, gint id, const gchar* label,
                                    GError** error);

/* ---- Objects ---- */

/* Later versions add fields at the end. */
typedef struct {
  GstCudaTensorBox box; /* In the frame's pixels. */
  gfloat score;
  gint class_id;
  const gchar* label; /* NULL if it has none. */
  gint64 track;       /* -1 if it is on none. */
} GstCudaTensorObject;

/* In both calls, `frame` counts the slots of find_frames(). */

/* A frame's objects as GstCudaTensorObject, best score first; none if the buffer has no objects.
 * Waits until they are on the host. g_ptr_array_unref() frees them and their labels. */
GPtrArray* gst_cuda_tensor_get_objects(GstBuffer* buffer, guint frame, GError** error);

/* Replaces a frame's objects in a writable buffer with a copy of these, which may be in any order,
 * and may be none. The other frames keep theirs. On failure nothing changes.
 *
 * `boxes` holds each object's left, top, right and bottom, in the frame's pixels. `labels[c]` names
 * class c. That list ends with NULL, and may itself be NULL; an empty text is no label. */
gboolean gst_cuda_tensor_set_objects(GstBuffer* buffer, guint frame, gsize n_objects,
                                     const gfloat* boxes, const gfloat* scores,
                                     const gint32* classes, const gchar* const* labels,
                                     GError** error);

/* ---- Sources ---- */

/* Both may be called in any state and from several threads at once, but not from one of the
 * pipeline's streaming threads, as in a probe or a synchronous bus handler. */

/* An id above all that have been used. */
#define GST_CUDA_TENSOR_NEXT_ID (-1)

/* Feeds a cudabatch from a new cudaurisrc, which follows the pipeline's state. Gives the source's
 * id, or -1. `name` may be NULL, for the URI. A URI that cannot be read is not a failure here: it
 * gives an error on the bus later.
 *
 * When the source ends or fails, it is stopped, which frees its threads and files. */
gint gst_cuda_tensor_add_source(GstElement* batch, const gchar* uri, const gchar* name, gint id,
                                GError** error);

/* The same for an element that you have made and set up, with one always pad named src. A floating
 * reference is taken over. */
gint gst_cuda_tensor_add_source_element(GstElement* batch, GstElement* source, const gchar* name,
                                        gint id, GError** error);

/* Stops a source that is a single element, and takes it out of the pipeline. It posts nothing more,
 * and its frames that are on their way still arrive. It may have ended or failed before. */
gboolean gst_cuda_tensor_remove_source(GstElement* batch, gint id, GError** error);

/* For an error that has cost only one source, that source's id: the pipeline goes on without it.
 * For any other message, -1. */
gint gst_cuda_tensor_get_failed_source(GstMessage* message);

/* ---- The application's CUDA context ---- */

/* A context for gst_element_set_context(), with which a pipeline's CUDA elements, upstream's too,
 * work in `cuda_context`: a CUcontext on that GPU, or NULL for its primary one. Set it before the
 * pipeline leaves NULL. Your CUcontext must outlast the pipeline, its tensors and their
 * releases. */
GstContext* gst_cuda_tensor_context_new(gint device, gpointer cuda_context, GError** error);

G_END_DECLS
