// Trains one of the paper's Weka classifiers and prints its answer for each test clip.
// Usage: java -cp weka.jar WekaPeer.java svm|nb|rf SEED FEATURES TRAIN.bin TEST.bin
// Each file is rows of little-endian float32: the features, then the class (0 or 1), then the weight.

import java.io.BufferedInputStream;
import java.io.FileInputStream;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import weka.classifiers.Classifier;
import weka.core.Attribute;
import weka.core.FastVector;
import weka.core.Instance;
import weka.core.Instances;

public class WekaPeer {
    static Instances read(String path, int features) throws Exception {
        FastVector attributes = new FastVector(), classes = new FastVector();
        for (int at = 0; at < features; at++) attributes.addElement(new Attribute("f" + at));
        classes.addElement("0");
        classes.addElement("1");
        attributes.addElement(new Attribute("class", classes));
        Instances data = new Instances(path, attributes, 0);
        data.setClassIndex(features);
        try (InputStream stream = new BufferedInputStream(new FileInputStream(path))) {
            for (byte[] bytes; (bytes = stream.readNBytes(4 * (features + 2))).length > 0; ) {
                FloatBuffer row = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
                double[] values = new double[features + 1];
                for (int at = 0; at <= features; at++) values[at] = row.get();
                data.add(new Instance(row.get(), values));
            }
        }
        return data;
    }

    public static void main(String[] arguments) throws Exception {
        Classifier model = switch (arguments[0]) {
            case "svm" -> Classifier.forName("weka.classifiers.functions.SMO", new String[] {"-C", "0.05"});
            case "rf" -> Classifier.forName("weka.classifiers.trees.RandomForest", new String[] {"-I", "10", "-S", arguments[1]});
            default -> Classifier.forName("weka.classifiers.bayes.NaiveBayes", new String[] {});
        };
        int features = Integer.parseInt(arguments[2]);
        model.buildClassifier(read(arguments[3], features));
        Instances test = read(arguments[4], features);
        StringBuilder answers = new StringBuilder();
        for (int at = 0; at < test.numInstances(); at++) answers.append((int) model.classifyInstance(test.instance(at)));
        System.out.println(answers);
    }
}
