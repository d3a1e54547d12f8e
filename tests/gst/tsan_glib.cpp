// GLib's locks and reference counts are futexes and atomics in code that ThreadSanitizer did not
// compile. These stand in front of them, and tell it of the order that they give.
#include <dlfcn.h>
#include <gst/gst.h>
#include <sanitizer/tsan_interface.h>

namespace {

template <class Function>
Function* next(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

#define REAL(function)                                   \
  ([] {                                                  \
    static auto* const real = next(function, #function); \
    return real;                                         \
  }())

// Whoever drops the last reference comes after all who dropped one before.
void order_unref(void* object) {
  __tsan_release(object);
  __tsan_acquire(object);
}

}  // namespace

extern "C" {

void g_mutex_lock(GMutex* mutex) {
  REAL(g_mutex_lock)(mutex);
  __tsan_acquire(mutex);
}

gboolean g_mutex_trylock(GMutex* mutex) {
  const gboolean is_locked = REAL(g_mutex_trylock)(mutex);
  if (is_locked) __tsan_acquire(mutex);
  return is_locked;
}

void g_mutex_unlock(GMutex* mutex) {
  __tsan_release(mutex);
  REAL(g_mutex_unlock)(mutex);
}

void g_cond_wait(GCond* condition, GMutex* mutex) {
  __tsan_release(mutex);
  REAL(g_cond_wait)(condition, mutex);
  __tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond* condition, GMutex* mutex, gint64 end_time) {
  __tsan_release(mutex);
  const gboolean is_signalled = REAL(g_cond_wait_until)(condition, mutex, end_time);
  __tsan_acquire(mutex);
  return is_signalled;
}

void g_object_unref(gpointer object) {
  order_unref(object);
  REAL(g_object_unref)(object);
}

void gst_mini_object_unref(GstMiniObject* object) {
  order_unref(object);
  REAL(gst_mini_object_unref)(object);
}

// GStreamer's own would drop its reference without passing through the function above.
GstMiniObject* gst_mini_object_make_writable(GstMiniObject* object) {
  if (gst_mini_object_is_writable(object)) return object;
  GstMiniObject* copy = gst_mini_object_copy(object);
  gst_mini_object_unref(object);
  return copy;
}

}  // extern "C"
