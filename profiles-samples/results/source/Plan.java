import org.apache.jmeter.control.LoopController;
import org.apache.jmeter.control.TransactionController;
import org.apache.jmeter.engine.StandardJMeterEngine;
import org.apache.jmeter.protocol.http.sampler.HTTPSamplerProxy;
import org.apache.jmeter.reporters.ResultCollector;
import org.apache.jmeter.testelement.TestPlan;
import org.apache.jmeter.threads.ThreadGroup;
import org.apache.jmeter.util.JMeterUtils;
import org.apache.jorphan.collections.HashTree;
import org.apache.jorphan.collections.ListedHashTree;

/** A JMeter plan, in code because Debian's JMeter cannot open a saved one. Settings are -D options. */
public class Plan {
    public static void main(String[] arguments) throws Exception {
        JMeterUtils.setJMeterHome("/usr/share/jmeter");
        JMeterUtils.loadJMeterProperties("/usr/share/jmeter/bin/jmeter.properties");
        JMeterUtils.getJMeterProperties().putAll(System.getProperties());
        JMeterUtils.initLocale();

        LoopController loops = new LoopController();
        loops.setLoops(40);
        loops.setContinueForever(false);
        ThreadGroup users = new ThreadGroup();
        users.setName("Users");
        users.setNumThreads(Integer.getInteger("users", 2));
        users.setSamplerController(loops);

        TransactionController visit = new TransactionController();
        visit.setName("Visit");
        // JMeter 2 leaves the samples inside a parent out of a CSV file.
        visit.setParent(arguments[0].endsWith(".xml"));
        ResultCollector log = new ResultCollector();
        log.setFilename(arguments[0]);

        HashTree tree = new ListedHashTree();
        HashTree plan = tree.add(new TestPlan("Shop"));
        HashTree steps = plan.add(users).add(visit);
        steps.add(request("/item/17"));
        steps.add(request("/cart"));
        plan.add(log);

        StandardJMeterEngine engine = new StandardJMeterEngine();
        engine.configure(tree);
        engine.run();
    }

    static HTTPSamplerProxy request(String path) {
        HTTPSamplerProxy request = new HTTPSamplerProxy("Java");
        request.setName(path);
        request.setDomain("127.0.0.1");
        request.setPort(Integer.getInteger("port"));
        request.setPath(path);
        request.setMethod("GET");
        return request;
    }
}
