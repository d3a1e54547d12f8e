// The C++ side of an element, and the GObject type around it. No exception crosses into C: a
// callback that can fail runs under guard(). One that cannot is noexcept, so that a heap too full
// for a small object ends the process there, as it does in GLib.
#pragma once

#include <gst/gst.h>

#include <type_traits>

#include "gst/core/ref.hpp"
#include "gst/elements/base/configured.hpp"

namespace cudatensor::gst {

struct Description {
  const char* name;  ///< Also that of its debug category.
  const char* type_name;
  const char* long_name;
  const char* classification;
  const char* summary;
};

/// What an element's constructor is given.
struct Self {
  GstElement* element;
  GstDebugCategory* category;
};

class Element {
 public:
  // A subclass hides these to stand on another GStreamer base class, or to add to its type.
  using Parent = GstElement;
  using ParentClass = GstElementClass;
  static GType parent_type() { return GST_TYPE_ELEMENT; }
  static void add_interfaces(GType /*type*/) {}

  explicit Element(const Self& self) : self_(self) {}
  Element(const Element&) = delete;
  Element& operator=(const Element&) = delete;
  virtual ~Element() = default;

  GstElement* element() const { return self_.element; }
  GstDebugCategory* category() const { return self_.category; }

  /// From NULL to READY, and back.
  virtual void open() {}
  virtual void close() {}

  /// From READY to PAUSED, and back. No streaming thread is running in either. A start that
  /// fails is followed by a stop.
  virtual void start() {}
  virtual void stop() {}

  /// From PAUSED to PLAYING, and back.
  virtual void play() {}
  virtual void pause() {}

  /// Runs `work`, and turns an exception into a bus error and a flow result.
  template <class Work>
  GstFlowReturn guard(const Work& work) const noexcept {
    try {
      if constexpr (std::is_void_v<decltype(work())>) {
        work();
        return GST_FLOW_OK;
      } else {
        return work();
      }
    } catch (...) {
      return report_exception();
    }
  }

  /// Runs `work`, which returns whether it succeeded. An exception is a bus error and a failure.
  template <class Work>
  bool attempt(const Work& work) const noexcept {
    return guard([&] { return work() ? GST_FLOW_OK : GST_FLOW_ERROR; }) == GST_FLOW_OK;
  }

  GstStateChangeReturn change_state(GstStateChange change, GstElementClass* parent);

 protected:
  /// A pad from one of the class's templates, not yet added, that leads back to this object.
  GstPad* make_pad(const char* template_name, const char* name = nullptr);

  template <class Subclass>
  static Subclass& owner_of(GstPad* pad) {
    return static_cast<Subclass&>(*static_cast<Element*>(gst_pad_get_element_private(pad)));
  }

  // These three make a member function a pad's, under guard.
  template <class Subclass, GstFlowReturn (Subclass::*Chain)(GstPad*, Ref<GstBuffer>)>
  static void on_buffer(GstPad* pad) {
    gst_pad_set_chain_function(pad, [](GstPad* own, GstObject*, GstBuffer* buffer) {
      auto& owner = owner_of<Subclass>(own);
      return owner.guard([&] { return (owner.*Chain)(own, Ref(buffer)); });
    });
  }

  template <class Subclass, bool (Subclass::*Handle)(GstPad*, Ref<GstEvent>)>
  static void on_event(GstPad* pad) {
    gst_pad_set_event_function(pad, [](GstPad* own, GstObject*, GstEvent* event) -> gboolean {
      auto& owner = owner_of<Subclass>(own);
      return owner.attempt([&] { return (owner.*Handle)(own, Ref(event)); });
    });
  }

  template <class Subclass, bool (Subclass::*Answer)(GstPad*, GstQuery*)>
  static void on_query(GstPad* pad) {
    gst_pad_set_query_function(pad, [](GstPad* own, GstObject*, GstQuery* query) -> gboolean {
      // GStreamer keeps buffers and events from a pad that has stopped, but not queries.
      if (GST_QUERY_IS_SERIALIZED(query) && !gst_pad_is_active(own)) return FALSE;
      auto& owner = owner_of<Subclass>(own);
      return owner.attempt([&] { return (owner.*Answer)(own, query); });
    });
  }

 private:
  GstFlowReturn report_exception() const noexcept;
  void begin_run();
  void end_run();

  Self self_;
};

void add_pad_template(GstElementClass* klass, const char* name, GstPadDirection direction,
                      const Ref<GstCaps>& caps);

/// Answers a caps query with what its filter allows of `caps`.
bool answer_caps(GstQuery* query, const Ref<GstCaps>& caps);

/// The GObject type whose instances each hold a T: an Element that is also Configured, with a
/// `kDescription` and an `init_class()`.
template <class T>
class ElementType {
 public:
  static T& of(gpointer instance) { return *static_cast<Instance*>(instance)->object; }

  static bool register_in(GstPlugin* plugin) noexcept {
    const Description& about = T::kDescription;
    GST_DEBUG_CATEGORY_INIT(category_, about.name, 0, about.long_name);
    const GType type = g_type_register_static_simple(T::parent_type(), about.type_name,
                                                     sizeof(typename T::ParentClass), init_class,
                                                     sizeof(Instance), nullptr, GTypeFlags{});
    T::add_interfaces(type);
    return gst_element_register(plugin, about.name, GST_RANK_NONE, type);
  }

 private:
  struct Instance {
    typename T::Parent parent;
    T* object;
  };

  static void init_class(gpointer klass, gpointer /*data*/) noexcept {
    parent_ = g_type_class_peek_parent(klass);
    GObjectClass* object_class = G_OBJECT_CLASS(klass);
    object_class->constructed = [](GObject* object) noexcept {
      G_OBJECT_CLASS(parent_)->constructed(object);
      reinterpret_cast<Instance*>(object)->object = new T(Self{GST_ELEMENT(object), category_});
      of(object).belong_to(GST_OBJECT(object));
    };
    object_class->finalize = [](GObject* object) {
      delete &of(object);
      G_OBJECT_CLASS(parent_)->finalize(object);
    };
    expose_properties<T, of>(object_class);

    GstElementClass* element_class = GST_ELEMENT_CLASS(klass);
    element_class->change_state = [](GstElement* element, GstStateChange change) {
      return of(element).change_state(change, GST_ELEMENT_CLASS(parent_));
    };
    const Description& about = T::kDescription;
    gst_element_class_set_static_metadata(element_class, about.long_name, about.classification,
                                          about.summary, "The cudatensor authors");
    T::init_class(element_class);
  }

  static inline gpointer parent_ = nullptr;
  static inline GstDebugCategory* category_ = nullptr;
};

}  // namespace cudatensor::gst
