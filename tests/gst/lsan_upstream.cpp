// Tells LeakSanitizer which leaks are upstream's.
extern "C" {

// GLib has no frame pointers, so the quick unwinder would end each of its stacks at g_malloc.
const char* __asan_default_options() { return "fast_unwind_on_malloc=0:malloc_context_size=12"; }

const char* __lsan_default_suppressions() {
  // Once each: GLib's first table of quarks, and an object made while the registry is read.
  return "leak:_dl_init\n"
         "leak:gst_update_registry\n"
         // It never frees the old list of functions, which another thread may be walking.
         "leak:gst_debug_add_log_function\n"
         // Some hundred bytes for each connection that souphttpsrc stops.
         "leak:libgstsoup.so\n"
         "leak:libsoup-3.0.so\n";
}

}  // extern "C"
